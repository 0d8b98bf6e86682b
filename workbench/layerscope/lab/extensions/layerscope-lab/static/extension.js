// A JupyterLab extension with no build step. It runs the start-up cell of the workbench's notebook, and no other code.
(() => {
  const NOTEBOOK = "workbench.ipynb";
  const START = "import layerscope as ls\n\nbench = ls.widgets.lab_workbench()\nbench";
  const RELEASED = "import layerscope as ls\n\nbench = ls.workbench()\nbench";
  const RELEASED_HINT = "Press **Shift+Enter** in the cell above to open the workbench. Its";
  const NARROW = 1500; // In a narrower window the workbench needs the file browser's room.
  const STYLE = `
    .ls-start .jp-Cell-inputWrapper, .ls-start .jp-OutputPrompt, .ls-start .jp-OutputArea-promptOverlay,
    .ls-start .jp-Cell-outputCollapser, .ls-start .jp-cell-toolbar { display: none !important; }
    .ls-start.jp-Cell, .ls-start .jp-Cell-outputWrapper { margin-top: 0; padding-top: 0; outline: none !important; box-shadow: none !important; }
    .ls-start .jp-OutputArea:empty::before { padding: 16px; color: var(--jp-ui-font-color2); content: "Opening the workbench…"; }`;

  const sourceOf = (cell) => cell.model.sharedModel.getSource();
  const run = (panel, cell) => cell.constructor.execute(cell, panel.sessionContext);

  // A cell that differs from ours by one character is the user's: it stays as it is, and ours goes above it.
  function startCell({ content, model }) {
    const holding = (code) => content.widgets.find((cell) => cell.model.type === "code" && sourceOf(cell) === code);
    if (!holding(START) && holding(RELEASED)?.model.id === "workbench") {
      holding(RELEASED).model.sharedModel.setSource(START);
      const hint = content.widgets.find((cell) => sourceOf(cell).startsWith(RELEASED_HINT));
      hint?.model.sharedModel.setSource(sourceOf(hint).replace(RELEASED_HINT, "The workbench's"));
    }
    if (!holding(START)) model.sharedModel.insertCell(0, { cell_type: "code", source: START });
    const cell = holding(START);
    for (const key of ["editable", "deletable"]) cell.model.setMetadata(key, false);
    cell.model.outputs.clear();
    cell.addClass("ls-start");
    return cell;
  }

  async function openWorkbench(app, panel) {
    await panel.context.ready;
    const [wasSaved, cell] = [!panel.model.dirty, startCell(panel)];
    const written = () => JSON.stringify(panel.content.widgets.map(sourceOf));
    const before = written();
    await Promise.all([panel.sessionContext.ready, app.restored]);
    if (sourceOf(cell) !== START) return;
    await run(panel, cell);
    if (wasSaved && written() === before) panel.model.dirty = false; // Leaving the page then loses nothing.
    if (innerWidth < NARROW && panel.isVisible) app.shell.collapseLeft();
  }

  function follow(app, panel) {
    // The button that a view shows once its kernel has gone.
    panel.node.addEventListener("layerscope:reopen", async ({ target }) => {
      const cell = panel.content.widgets.find(({ node }) => node.contains(target));
      if (panel.sessionContext.hasNoKernel) await panel.sessionContext.changeKernel({ name: panel.model.defaultKernelName });
      run(panel, cell);
    });
    panel.sessionContext.kernelChanged.connect((_, { oldValue }) => {
      if (!oldValue) return;
      for (const view of panel.node.querySelectorAll(".ls-view")) view.classList.add("jupyter-widgets-disconnected");
    });
    panel.addClass("ls-can-reopen");
    if (panel.context.path === NOTEBOOK) openWorkbench(app, panel);
  }

  function activate(app) {
    document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
    const followNew = () => {
      for (const widget of app.shell.widgets("main")) {
        if (widget.hasClass("jp-NotebookPanel") && !widget.hasClass("ls-can-reopen")) follow(app, widget);
      }
    };
    app.shell.currentChanged.connect(followNew);
    app.restored.then(followNew);
  }

  const plugin = { id: "layerscope-lab:start", autoStart: true, activate };
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["layerscope-lab"] = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
})();
