function render({ model, el }) {
  const list = h("div", { class: "ls-cards", role: "list" });

  function card({ key, body, colour, actions }, index) {
    const content = h("div", { class: "ls-card-body" });
    content.innerHTML = body; // Python's markup module has escaped all text in it.
    const act = (action) => button(action, () => model.send({ card: key, action }), { "data-key": `${index} ${action}` });
    const buttons = actions.length ? h("div", { class: "ls-actions" }, ...actions.map(act)) : null;
    return h("div", { class: "ls-card", role: "listitem", style: colour ? `--tone: ${colour}` : null }, content, buttons);
  }

  watch(model, "items", () => refill(list, model.get("items").map(card)));
  el.append(list);
}

export default widget(render);
