function render({ model, el }) {
  const list = h("div", { class: "ls-tablist", role: "tablist", "aria-label": model.get("label") });

  function tab(name) {
    const chosen = name === model.get("value");
    const state = { "aria-selected": String(chosen), tabindex: chosen ? 0 : -1 };
    const node = button(name, () => save(model, "value", name), { class: "ls-tab", role: "tab", ...state });
    const badge = model.get("badges")[name];
    return fill(node, {}, [badge ? h("span", { class: "ls-badge" }, badge) : null]);
  }

  const step = (by) => () => {
    const options = model.get("options");
    save(model, "value", options.at((options.indexOf(model.get("value")) + by) % options.length));
  };
  const draw = () => {
    const focused = list.contains(document.activeElement);
    list.replaceChildren(...model.get("options").map(tab));
    if (focused) list.querySelector("[aria-selected=true]")?.focus({ preventScroll: true });
  };
  onKeys(list, { ArrowRight: step(1), ArrowLeft: step(-1) });
  model.on("change:options", draw);
  model.on("change:badges", draw);
  watch(model, "value", draw);
  el.append(h("span", { class: "ls-tabs-title", "aria-hidden": "true" }, model.get("label")), list);
}

export default widget(render);
