// Shared by every widget's script. Text only ever enters the page as text nodes and attribute values.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", class: "jupyter-button", onclick, ...attributes }, label);
}

// Listens to the model now and from now on. anywidget drops a view's listeners when it is removed.
function watch(model, trait, listener) {
  model.on(`change:${trait}`, listener);
  listener();
}

// anywidget drops ipywidgets' own listener for a change of classes, which is how Python hides a widget.
function widget(render) {
  return {
    render({ model, el }) {
      watch(model, "_dom_classes", () => el.classList.toggle("ls-hidden", model.get("_dom_classes").includes("ls-hidden")));
      return render({ model, el });
    },
  };
}

function save(model, trait, value) {
  model.set(trait, value);
  model.save_changes();
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

function onKeys(node, actions) {
  node.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key](event);
  });
}

// Replaces a node's children, and gives the focus back to the one with the same data-key.
function refill(node, children) {
  const key = node.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  node.replaceChildren(...children);
  if (key === undefined) return;
  const focusable = [...node.querySelectorAll("[data-key]")];
  (focusable.find((child) => child.dataset.key === key) ?? focusable[0])?.focus({ preventScroll: true });
}
