// The chosen backends in their order, then the others. One always stays chosen.

function render({ model, el }) {
  const label = model.get("label");
  const list = h("div", { class: "ls-backends", role: "group", "aria-label": label });
  const act = (text, name, order) =>
    button(text, () => save(model, "value", order), { class: null, title: name, "aria-label": name, "data-key": name });

  function chosen(name, at, all) {
    const others = all.filter((other) => other !== name);
    const earlier = model.get("ordered") && at > 0;
    return h(
      "span",
      { class: "ls-backend", style: `--tone: ${model.get("colours")[name]}` },
      earlier ? act("‹", `Move ${name} earlier`, others.toSpliced(at - 1, 0, name)) : null,
      h("span", {}, name),
      others.length ? act("×", `Remove ${name}`, others) : null,
    );
  }

  function draw() {
    const value = model.get("value");
    const spare = Object.keys(model.get("colours")).filter((name) => !value.includes(name));
    refill(list, [...value.map(chosen), ...spare.map((name) => act(`+ ${name}`, `Add ${name}`, [...value, name]))]);
  }

  model.on("change:colours", draw);
  watch(model, "value", draw);
  el.append(h("span", { class: "ls-label", title: label }, "Backends"), list);
}

export default widget(render);
