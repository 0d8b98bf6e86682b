function render({ model, el }) {
  const list = h("div", { class: "ls-cards", role: "list" });
  let pressed = null; // The place of the card whose button was last pressed.

  function card({ key, body, colour, actions }, index) {
    const content = h("div", { class: "ls-card-body" });
    content.innerHTML = body; // Python's markup module has escaped all text in it.
    const press = (action) => () => {
      pressed = index;
      model.send({ card: key, action });
    };
    const act = (action) => button(action, press(action), { "data-key": `${index} ${action}` });
    const buttons = actions.length ? h("div", { class: "ls-actions" }, ...actions.map(act)) : null;
    return h("div", { class: "ls-card", role: "listitem", style: colour ? `--tone: ${colour}` : null }, content, buttons);
  }

  // What a click brings comes into sight: a card below the pressed one, or the top of another layer's details.
  function draw() {
    const before = list.children.length;
    refill(list, model.get("items").map(card));
    if (el.matches(".ls-details")) (el.closest(".ls-side") ?? el).scrollTo(0, 0);
    else if (pressed !== null && list.children.length > before) list.children[pressed + 1]?.scrollIntoView({ block: "nearest" });
    if (list.children.length !== before) pressed = null;
  }

  watch(model, "items", draw);
  el.append(list);
}

export default widget(render);
