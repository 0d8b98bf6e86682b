// A table that sorts, filters and searches. Only the rows in sight are in the page, so its size does not matter.

const ROW = 26;
const SPARE_ROWS = 12;
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

// A search minds neither letter case nor underscores: FULLY_CONNECTED finds FullyConnected.
const plain = (text) => text.toLowerCase().replaceAll("_", "");

function render({ model, el }) {
  const id = `ls-${Math.random().toString(36).slice(2)}`;
  let columns, rows, legend, aliases, subject;
  let shown = []; // Indices of rows, filtered and sorted.
  let sort = null;
  let named = []; // The columns of verdicts that the search names.
  let isRewound = false; // A hidden table cannot scroll, and returns to its old place when it is shown.

  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: arrange });
  const filter = h("select", { "aria-label": "Filter", onchange: arrange });
  const count = h("span", { class: "ls-muted", "aria-live": "polite" });
  const head = h("div", { class: "ls-grid-head", role: "row" });
  const body = h("div", { class: "ls-grid-body", role: "rowgroup", onclick: clicked });
  const grid = h("div", { class: "ls-grid", role: "grid", tabindex: 0, onscroll: draw }, head, body);
  el.append(h("div", { class: "ls-pane" }, h("div", { class: "ls-pane-bar" }, search, filter, count), grid));

  const isStatus = (column) => columns[column].kind === "status";
  const classOf = (column) => `ls-${columns[column].kind}${columns[column].compact ? " ls-compact" : ""}`;
  const counts = (column) => isStatus(column) && (!named.length || named.includes(column));
  const statusesOf = (row) => rows[row].filter((value, column) => value !== null && counts(column));
  const searched = (value, column) => (isStatus(column) && !counts(column) ? "" : text(value, column));

  function text(value, column) {
    if (value === null) return "";
    if (isStatus(column)) return legend[value].label;
    const { kind, digits } = columns[column];
    const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    if (kind === "share") return value.toLocaleString("en", { style: "percent", ...options });
    if (columns[column].label === "#") return String(value);
    return kind === "number" ? value.toLocaleString("en", options) : value;
  }

  function load() {
    const before = JSON.stringify(columns?.map((column) => column.label));
    if (subject !== model.get("data").subject) {
      [search.value, filter.value, sort] = ["", "", null];
      grid.scrollTo(0, 0);
      isRewound = !grid.clientHeight;
    }
    ({ columns, rows, legend, aliases = [], subject } = model.get("data"));
    if (JSON.stringify(columns.map((column) => column.label)) !== before) sort = null;
    named = [];
    const present = new Set(rows.flatMap((_, row) => statusesOf(row)));
    const chosen = filter.value;
    filter.replaceChildren(
      h("option", { value: "" }, "All rows"),
      h("option", { value: "problem" }, "With a problem"),
      ...Object.keys(legend)
        .filter((status) => present.has(status))
        .map((status) => h("option", { value: status }, `${legend[status].symbol} ${legend[status].label}`)),
    );
    filter.hidden = !present.size;
    filter.value = present.has(chosen) || (present.size && chosen === "problem") ? chosen : "";
    grid.style.setProperty("--columns", columns.map(({ width, grow }) => `minmax(${width}px, ${grow}fr)`).join(" "));
    grid.style.setProperty("--least", `${columns.reduce((sum, column) => sum + column.width, 0)}px`);
    grid.setAttribute("aria-label", model.get("label"));
    head.replaceChildren(...columns.map(header));
    arrange();
  }

  function header({ label, kind, hint }, column) {
    const onclick = () => {
      const first = kind === "text" || kind === "name" || label === "#" ? 1 : -1; // The slowest and the worst come first.
      if (sort?.column !== column) sort = { column, direction: first };
      else sort = sort.direction === first ? { column, direction: -first } : null;
      grid.scrollTop = 0;
      arrange();
    };
    const sorter = h("button", { type: "button", class: "ls-repeats", title: hint || `Sort by ${label}`, onclick }, label);
    return h("div", { role: "columnheader", class: classOf(column) }, sorter);
  }

  function compare(a, b) {
    const { column, direction } = sort;
    const [x, y] = [rows[a][column], rows[b][column]];
    if (x === null || y === null) return (x === null) - (y === null);
    if (isStatus(column)) return direction * (legend[x].severity - legend[y].severity);
    return direction * (typeof x === "number" ? x - y : byText(x, y));
  }

  function arrange() {
    // A name may come with those that TensorFlow joined to it, or cut short as a plot shows it.
    const typed = plain(search.value).split(/\s+/).map((word) => word.replace(/;.*|…/g, "")).filter(Boolean);
    const isNamed = (column) => isStatus(column) && typed.includes(plain(columns[column].label));
    named = [...columns.keys()].filter(isNamed);
    const words = typed.filter((word) => !named.some((column) => plain(columns[column].label) === word));
    const haystack = words.length && rows.map((row, at) => plain([...row.map(searched), aliases[at]].join("\n")));
    const wanted = (status) => (filter.value === "problem" ? legend[status].severity > 0 : status === filter.value);
    shown = [...rows.keys()].filter(
      (row) => words.every((word) => haystack[row].includes(word)) && (!filter.value || statusesOf(row).some(wanted)),
    );
    if (sort) shown.sort(compare);
    [...head.children].forEach((cell, column) => {
      const order = sort?.column !== column ? "none" : sort.direction > 0 ? "ascending" : "descending";
      cell.setAttribute("aria-sort", order);
    });
    const total = `${rows.length.toLocaleString("en")} row${rows.length === 1 ? "" : "s"}`;
    count.textContent = shown.length === rows.length ? total : `${shown.length.toLocaleString("en")} of ${total}`;
    grid.setAttribute("aria-rowcount", shown.length + 1);
    body.style.height = `${shown.length * ROW}px`;
    draw();
  }

  function cell(row, column, selected) {
    const value = rows[row][column];
    const words = text(value, column);
    const { kind, compact, label } = columns[column];
    const attributes = { role: "gridcell", class: classOf(column), id: `${id}-${row}-${column}`, title: words };
    const node = h("div", { ...attributes, "data-column": column, "aria-selected": String(selected) });
    if (value !== null && isStatus(column)) {
      node.setAttribute("aria-label", `${label}: ${words}`);
      const symbol = h("b", {}, legend[value].symbol);
      node.append(h("span", { class: "ls-chip", style: `--tone: ${legend[value].colour}` }, symbol, compact ? null : words));
    } else node.append(h("bdi", {}, words));
    node.classList.toggle("ls-aside", isStatus(column) && !counts(column));
    if (kind === "share") node.style.setProperty("--share", `${100 * value}%`);
    return node;
  }

  function draw() {
    const [selectedRow, selectedColumn] = model.get("selected") ?? [];
    const first = Math.max(0, Math.floor(grid.scrollTop / ROW) - SPARE_ROWS);
    const last = first + Math.ceil(grid.clientHeight / ROW) + 2 * SPARE_ROWS;
    const drawn = shown.slice(first, last).map((row, offset) => {
      const place = { "data-row": row, "aria-rowindex": first + offset + 2, style: `top: ${(first + offset) * ROW}px` };
      const cells = columns.map((_, column) => cell(row, column, row === selectedRow && column === selectedColumn));
      return h("div", { role: "row", "aria-selected": String(row === selectedRow), ...place }, ...cells);
    });
    body.replaceChildren(...(drawn.length ? drawn : [h("p", { class: "ls-empty" }, "No row matches.")]));
    grid.setAttribute("aria-activedescendant", `${id}-${selectedRow}-${selectedColumn}`);
  }

  function reveal() {
    if (isRewound && grid.clientHeight) {
      grid.scrollTo(0, 0);
      isRewound = false;
    }
    const [row, column] = model.get("selected") ?? [];
    const top = shown.indexOf(row) * ROW;
    if (top >= 0 && grid.clientHeight) {
      grid.scrollTop = clamp(grid.scrollTop, top + ROW + head.offsetHeight - grid.clientHeight, top);
      const { offsetLeft, offsetWidth } = head.children[column];
      grid.scrollLeft = clamp(grid.scrollLeft, offsetLeft + offsetWidth - grid.clientWidth, offsetLeft);
    }
    draw();
  }

  function clicked({ target }) {
    const node = target.closest("[role=gridcell]");
    if (node) save(model, "selected", [Number(node.parentNode.dataset.row), Number(node.dataset.column)]);
  }

  function move(down, right) {
    if (!shown.length) return;
    const [row, column = 0] = model.get("selected") ?? [];
    const at = shown.indexOf(row);
    const next = at < 0 ? 0 : clamp(at + down, 0, shown.length - 1);
    save(model, "selected", [shown[next], clamp(column + right, 0, columns.length - 1)]);
  }

  const page = () => Math.floor(grid.clientHeight / ROW) - 2;
  onKeys(grid, {
    ArrowDown: () => move(1, 0),
    ArrowUp: () => move(-1, 0),
    ArrowRight: () => move(0, 1),
    ArrowLeft: () => move(0, -1),
    PageDown: () => move(page(), 0),
    PageUp: () => move(-page(), 0),
    Home: (event) => (event.ctrlKey ? move(-Infinity, 0) : move(0, -Infinity)),
    End: (event) => (event.ctrlKey ? move(Infinity, 0) : move(0, Infinity)),
  });
  watch(model, "data", load);
  model.on("change:selected", reveal);
  const resized = new ResizeObserver(reveal);
  resized.observe(grid);
  return () => resized.disconnect();
}

export default widget(render);
