function render({ model, el }) {
  const code = h("pre", { tabindex: 0 });
  const copy = button(model.get("label"), async () => {
    getSelection().selectAllChildren(code);
    // Browsers offer the clipboard only on localhost and HTTPS. Elsewhere the text is left selected.
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    copy.textContent = copied ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (copy.textContent = model.get("label")), 2000);
  });
  watch(model, "text", () => (code.textContent = model.get("text")));
  el.append(h("div", { class: "ls-code" }, copy, code));
}

export default widget(render);
