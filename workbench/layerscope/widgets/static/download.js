function render({ model, el }) {
  const view = Math.random(); // Every view of the widget hears the answer; only the one that asked saves it.
  const ask = button(model.get("label"), () => {
    if (ask.ariaBusy === "true") return;
    ask.ariaBusy = "true";
    model.send({ view });
  });
  el.append(ask);
  model.on("msg:custom", (answer, buffers) => {
    if (answer.view !== view) return;
    ask.ariaBusy = "false";
    if (!answer.name) return;
    const href = URL.createObjectURL(new Blob(buffers));
    h("a", { href, download: answer.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

export default widget(render);
