// What holds for every control in a view.

// Outside text fields JupyterLab takes plain keys as commands: Enter edits the cell, and "d d" deletes it.
function keepKeys({ target }) {
  if (target.matches(".ls-view :not(input[type=text])")) target.setAttribute("data-lm-suppress-shortcuts", "true");
}

// By the second click of a double click, another button may stand in the place of the first.
function dropSecondClick(event) {
  const pressed = event.detail > 1 && event.target.closest?.(".ls-view button");
  if (pressed && !pressed.closest(".ls-repeats")) event.stopPropagation();
}

// A closed list takes an arrow or a letter as a choice, on which a menu would act at once.
function openMenu(event) {
  const chooses = /^(Arrow.*|Page.*|Home|End|\S)$/.test(event.key) && !(event.altKey || event.ctrlKey || event.metaKey);
  if (chooses && event.target.matches(".ls-view .ls-menu select")) {
    event.preventDefault();
    event.target.showPicker?.();
  }
}

// A click on a plot gives it its table's room, and another gives that back.
function enlargePlot({ target }) {
  if (target.matches?.(".ls-view .ls-plot")) target.closest(".ls-beside")?.classList.toggle("ls-enlarged");
}

// A view is as high as the notebook's window, less what little stands above it there.
function fillWindow(view, signal) {
  const scroller = view.closest(".jp-WindowedPanel-outer");
  if (!scroller) return;
  const watcher = new ResizeObserver(() => {
    const above = view.getBoundingClientRect().top - scroller.getBoundingClientRect().top + scroller.scrollTop;
    const room = scroller.clientHeight - (above < 110 ? above : 8) - 8;
    if (view.clientWidth) view.style.setProperty("--ls-room", `${room}px`);
  });
  watcher.observe(scroller);
  watcher.observe(scroller.firstElementChild);
  signal.addEventListener("abort", () => watcher.disconnect());
}

// The stylesheet shows this in the view's place once the kernel has gone, since the last verdicts would mislead.
function ended() {
  const reopen = ({ target }) => target.dispatchEvent(new Event("layerscope:reopen", { bubbles: true }));
  return h(
    "div",
    { class: "ls-empty ls-ended", role: "alert" },
    h("b", {}, "The kernel has restarted or stopped"),
    h("p", {}, "This view lived in it, with any fixes and times that you had not downloaded. Your files are unchanged."),
    button("Open it again", reopen, { class: "jupyter-button ls-primary" }),
    h("p", { class: "ls-by-hand" }, "Run its cell to open it again."),
  );
}

function render({ el }) {
  el.append(ended());
  const done = new AbortController();
  const placed = new ResizeObserver(() => {
    const view = el.closest(".ls-view");
    if (!view?.isConnected) return;
    placed.disconnect();
    view.addEventListener("click", enlargePlot, { signal: done.signal });
    fillWindow(view, done.signal);
  });
  placed.observe(el);
  const options = { capture: true, signal: done.signal };
  document.addEventListener("focusin", keepKeys, options);
  document.addEventListener("click", dropSecondClick, options);
  document.addEventListener("keydown", openMenu, options);
  return () => done.abort();
}

export default { render };
