const PIECE = 4 << 20;

function render({ model, el }) {
  const label = model.get("label");
  const input = h("input", { type: "file", accept: model.get("accept"), hidden: "", onchange: send });
  const choose = button(label, () => input.click());
  let answered = () => {};
  model.on("msg:custom", (answer) => answered(answer.more));

  async function send() {
    const [file] = input.files;
    choose.disabled = true;
    try {
      for (let at = 0, more = Boolean(file); more; at += PIECE) {
        choose.textContent = at + PIECE < file.size ? `${Math.floor((100 * at) / file.size)}%` : "Reading…";
        const piece = await file.slice(at, at + PIECE).arrayBuffer();
        more = await new Promise((resolve) => {
          answered = resolve;
          model.send({ name: file.name, size: file.size, at }, undefined, [piece]);
        });
      }
    } finally {
      input.value = ""; // The same file may be chosen again after another export.
      choose.disabled = false;
      choose.textContent = label;
    }
  }

  el.append(choose, input);
}

export default widget(render);
