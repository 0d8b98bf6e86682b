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

function render({ el }) {
  const done = new AbortController();
  const placed = new ResizeObserver(() => {
    const view = el.closest(".ls-view");
    if (!view?.isConnected) return;
    placed.disconnect();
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
