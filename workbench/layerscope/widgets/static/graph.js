// Draws a network that Python has laid out. Only what is in sight is in the page; a strip shows all of it.

const MARGIN = 12;
const LEGIBLE = 0.45; // Below this zoom, nodes are drawn without text.
const READABLE = 0.85; // The least zoom at which a chosen place is shown.

function s(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function shortened(text, length) {
  return text.length > length ? `…${text.slice(1 - length)}` : text; // A layer's name differs most at its end.
}

function render({ model, el }) {
  let nodes, edges, width, height, extent;
  let view = null; // Unset until the graph has a size on the page.
  let dragged = false;
  const drawn = new Map();

  const [edgeLayer, nodeLayer] = [s("g"), s("g")];
  const scene = s("g", {}, edgeLayer, nodeLayer);
  const svg = s("svg", { tabindex: 0, role: "application", "aria-label": "Graph of the layers" }, scene);
  const marks = s("svg", { preserveAspectRatio: "none" });
  const thumb = h("div", { class: "ls-thumb" });
  const strip = h("div", { class: "ls-strip", title: "The whole network, from input to output" }, marks, thumb);
  const legend = h("div", { class: "ls-legend" });
  const zoomer = h(
    "div",
    { class: "ls-zoom ls-repeats" },
    button("+", () => zoom(1.3), { title: "Zoom in (Ctrl and the wheel)", "aria-label": "Zoom in" }),
    button("−", () => zoom(1 / 1.3), { title: "Zoom out", "aria-label": "Zoom out" }),
    button("Fit", () => fit(0)),
  );
  el.append(h("div", { class: "ls-pane" }, h("div", { class: "ls-graph" }, svg, strip, zoomer), legend));

  const paintOf = (node) => model.get("paint").nodes[node] ?? {};
  const painted = ({ colour = "gray", strength = 0 }) => ({
    class: "ls-tone",
    style: `--tone: ${colour}; --strength: ${strength}`,
  });

  function nodeElement(node) {
    const [x, y, title, name] = nodes[node];
    const { symbol = "", note = "" } = paintOf(node);
    const left = 9 - width / 2;
    const squeezed = title.length > 20 ? { textLength: -2 * left, lengthAdjust: "spacingAndGlyphs" } : {};
    return s(
      "g",
      { ...painted(paintOf(node)), "data-node": node, transform: `translate(${x} ${y})` },
      s("title", {}, [title, name, note].filter(Boolean).join("\n")),
      s("rect", { x: -width / 2, y: -height / 2, width, height, rx: 5 }),
      s("text", { x: left, y: -2, class: title.length > 17 ? "ls-kind ls-long" : "ls-kind", ...squeezed }, shortened(title, 28)),
      s("text", { x: left, y: 11, class: "ls-note" }, note || shortened(name, 19)),
      s("text", { x: -left + 2, y: 12, class: "ls-symbol" }, symbol),
    );
  }

  function edgeElement([source, reader, bends, isCopy]) {
    let [x, y] = [nodes[source][0], nodes[source][1] + height / 2];
    let d = `M${x} ${y}`;
    const curve = (toX, toY) => (d += `C${x} ${(y + toY) / 2} ${toX} ${(y + toY) / 2} ${toX} ${toY}`);
    for (const [bendX, bendY] of bends) {
      curve(bendX, bendY - height / 2);
      [x, y] = [bendX, bendY + height / 2];
      d += `V${y}`;
    }
    curve(nodes[reader][0], nodes[reader][1] - height / 2 - 4);
    return s("path", { d: `${d}v4m-3 -4l3 4l3 -4`, class: isCopy ? "ls-edge ls-copy" : "ls-edge" });
  }

  function draw() {
    if (!view) return;
    const { clientWidth, clientHeight } = svg;
    const keep = (at, size, room) => clamp(at, Math.min(room / 4, room - size) - room / 4, Math.max(0, room - size));
    view.x = clamp(view.x, 60 - extent.x * view.zoom, clientWidth - 60);
    view.y = keep(view.y, extent.y * view.zoom, clientHeight);
    scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.zoom})`);
    svg.classList.toggle("ls-far", view.zoom < LEGIBLE);
    const [top, bottom] = [-view.y / view.zoom, (clientHeight - view.y) / view.zoom];
    const keepIf = (key, from, to, layer, create) => {
      const visible = to > top - height && from < bottom + height;
      if (visible && !drawn.has(key)) drawn.set(key, layer.appendChild(create()));
      if (!visible && drawn.has(key)) {
        drawn.get(key).remove();
        drawn.delete(key);
      }
    };
    nodes.forEach(([, y], node) => keepIf(node, y, y, nodeLayer, () => nodeElement(node)));
    edges.forEach((edge) => keepIf(edge, nodes[edge[0]][1], nodes[edge[1]][1], edgeLayer, () => edgeElement(edge)));
    const selected = model.get("selected");
    for (const [key, element] of drawn) {
      element.classList.toggle("ls-selected", key === selected || key[0] === selected || key[1] === selected);
    }
    thumb.style.top = `${(100 * Math.max(0, top)) / extent.y}%`;
    thumb.style.height = `${(100 * (Math.min(bottom, extent.y) - Math.max(0, top))) / extent.y}%`;
  }

  function repaint() {
    drawn.forEach((element) => element.remove());
    drawn.clear();
    const { legend: entries } = model.get("paint");
    const order = [...nodes.keys()].sort((a, b) => (paintOf(a).strength ?? 0) - (paintOf(b).strength ?? 0));
    const thickness = Math.max(1.7 * height, extent.y / 160); // One refused layer in a thousand still shows.
    marks.setAttribute("viewBox", `0 0 1 ${extent.y}`);
    marks.replaceChildren(
      ...order.map((node) =>
        s("rect", { ...painted(paintOf(node)), y: nodes[node][1] - thickness / 2, width: 1, height: thickness }),
      ),
    );
    legend.replaceChildren(
      ...entries.map((entry) => h("span", {}, h("i", painted(entry), entry.symbol ?? ""), entry.note)),
    );
    draw();
  }

  function load() {
    ({ nodes, edges, width, height } = model.get("drawing"));
    const points = [...nodes, ...edges.flatMap((edge) => edge[2])];
    const furthest = (axis) => points.reduce((most, point) => Math.max(most, point[axis]), 0);
    extent = { x: furthest(0) + width / 2 + MARGIN, y: furthest(1) + height };
    view = null;
    repaint();
    place();
  }

  // The first view is as large as is needed to read it, and starts at the input or the selection.
  function place() {
    if (!view && svg.clientWidth && nodes.length) {
      fit(READABLE);
      if (extent.x * view.zoom > svg.clientWidth) view.x = svg.clientWidth / 2 - nodes[0][0] * view.zoom;
      reveal();
    }
    draw();
  }

  function fit(least) {
    const { clientWidth, clientHeight } = svg;
    const zoom = clamp(Math.min(clientWidth / extent.x, clientHeight / extent.y), least, 1);
    view = { zoom, x: (clientWidth - extent.x * zoom) / 2, y: Math.max(0, (clientHeight - extent.y * zoom) / 2) };
    draw();
  }

  function zoom(factor, x = svg.clientWidth / 2, y = svg.clientHeight / 2) {
    if (!view) return;
    const next = clamp(view.zoom * factor, Math.min(0.2, svg.clientHeight / extent.y), 2.5);
    const ratio = next / view.zoom;
    view = { zoom: next, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio };
    draw();
  }

  function centreOn([x, y]) {
    const zoom = Math.max(view.zoom, READABLE);
    view = { zoom, x: svg.clientWidth / 2 - x * zoom, y: svg.clientHeight / 2 - y * zoom };
  }

  function nearest(y) {
    const distance = (node) => Math.abs(node[1] - y) + Math.abs(node[0] - extent.x / 2) / extent.x;
    return nodes.reduce((best, node) => (distance(node) < distance(best) ? node : best));
  }

  function reveal() {
    const node = nodes[model.get("selected")];
    if (view && node) {
      if (view.zoom < READABLE) centreOn(node);
      const { clientWidth, clientHeight } = svg;
      const [x, y] = [view.x + node[0] * view.zoom, view.y + node[1] * view.zoom];
      const [reachX, reachY] = [(width * view.zoom) / 2, (height * view.zoom) / 2];
      if (x < reachX || x > clientWidth - reachX) view.x += clientWidth / 2 - x;
      if (y < reachY || y > clientHeight - reachY) view.y += clientHeight / 2 - y;
    }
    draw();
  }

  // Calls `moved` while the pointer is held. A press that does not move stays a click.
  function onDrag(element, moved) {
    element.addEventListener("pointerdown", (down) => {
      if (down.button || !view) return;
      const [start, done] = [{ ...view }, new AbortController()];
      dragged = false;
      const track = (event) => {
        dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
        moved(event, event.clientX - down.clientX, event.clientY - down.clientY, start);
        draw();
      };
      track(down);
      window.addEventListener("pointermove", track, { signal: done.signal });
      for (const end of ["pointerup", "pointercancel"]) {
        window.addEventListener(end, () => done.abort(), { signal: done.signal });
      }
    });
  }

  onDrag(svg, (_, right, down, start) => Object.assign(view, { x: start.x + right, y: start.y + down }));
  onDrag(strip, ({ clientY }) => {
    const { top, height: length } = strip.getBoundingClientRect();
    centreOn(nearest(((clientY - top) / length) * extent.y));
  });
  svg.addEventListener("click", ({ target }) => {
    const node = target.closest("[data-node]");
    if (node && !dragged) save(model, "selected", Number(node.dataset.node));
  });
  svg.addEventListener("wheel", (event) => {
    if (!view) return;
    const before = { ...view };
    if (event.ctrlKey || event.metaKey) {
      const { left, top } = svg.getBoundingClientRect();
      zoom(Math.exp(-clamp(event.deltaY, -60, 60) / 240), event.clientX - left, event.clientY - top);
    } else {
      view.x -= event.deltaX;
      view.y -= event.deltaY;
      draw();
      if (view.x === before.x && view.y === before.y) return; // At the graph's end, the notebook scrolls on.
    }
    event.preventDefault();
  });
  const step = (by) => () => save(model, "selected", clamp((model.get("selected") ?? -by) + by, 0, nodes.length - 1));
  onKeys(svg, {
    ArrowDown: step(1),
    ArrowRight: step(1),
    ArrowUp: step(-1),
    ArrowLeft: step(-1),
    "+": () => zoom(1.3),
    "-": () => zoom(1 / 1.3),
    0: () => fit(0),
  });

  watch(model, "drawing", load);
  model.on("change:paint", repaint);
  model.on("change:selected", reveal);
  const resized = new ResizeObserver(place);
  resized.observe(strip.parentNode);
  return () => resized.disconnect();
}

export default widget(render);
