// Outside text fields JupyterLab takes plain keys as commands: Enter edits the cell, and "d d" deletes it.

function keepKeys({ target }) {
  if (target.matches(".ls-view :not(input[type=text])")) target.setAttribute("data-lm-suppress-shortcuts", "true");
}

function render() {
  const done = new AbortController();
  document.addEventListener("focusin", keepKeys, { signal: done.signal });
  return () => done.abort();
}

export default { render };
