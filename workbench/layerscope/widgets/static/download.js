function render({ model, el }) {
  const view = Math.random(); // Every view of the widget hears the answer; only the one that asked saves it.
  el.append(button(model.get("label"), () => model.send({ view })));
  model.on("msg:custom", (answer, buffers) => {
    if (answer.view !== view) return;
    const href = URL.createObjectURL(new Blob(buffers));
    h("a", { href, download: answer.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

export default widget(render);
