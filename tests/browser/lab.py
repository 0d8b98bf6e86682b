"""Starts `layerscope lab` and drives it in Chromium, with every request to another host blocked."""

import ast
import contextlib
import os
import re
import secrets
import shutil
import subprocess
import sys
import textwrap
import threading
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 180_000
"""Every wait is for a condition, so this costs time only when a test fails."""

_OPTIONS = (
    "--ip=127.0.0.1", "--allow-root", "--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly",
)  # fmt: skip
_FOLDERS = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
_NOTEBOOK = "jupyterapp.shell.currentWidget"
_ASK = f"""async (expression) => {{
    const request = {{ code: "", silent: true, user_expressions: {{ expression }} }};
    const reply = await {_NOTEBOOK}.sessionContext.session.kernel.requestExecute(request).done;
    return reply.content.user_expressions.expression;
}}"""


@contextlib.contextmanager
def serving(folder, *arguments, **environment):
    """Gives the address of a JupyterLab whose notebooks are in `folder / "notebooks"`, with its token."""
    token = secrets.token_hex()
    environment |= {name: str(folder / name.lower()) for name in _FOLDERS} | {"JUPYTER_TOKEN": token}
    settings = folder / "jupyter_config_dir/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    command = [
        sys.executable,
        "-m",
        "layerscope",
        "lab",
        *arguments,
        "--folder=notebooks",
        "--no-browser",
        "--port=0",
        "--",
    ]
    with subprocess.Popen(
        [*command, *_OPTIONS], cwd=folder, env=os.environ | environment, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    ) as server:  # fmt: skip
        try:
            log = ""
            while not (address := re.search(r"http://127\.0\.0\.1:[1-9]\d*", log)):
                line = server.stdout.readline()
                assert line, f"JupyterLab did not start:\n{log}"
                log += line
            threading.Thread(target=server.stdout.read, daemon=True).start()
            yield f"{address[0]}/?token={token}"
        finally:
            server.terminate()


class Lab:
    """The notebook that `layerscope lab` opens on. `faults` collects outside requests, dialogs and script errors."""

    def __init__(self, page, address):
        self.page, self.faults = page, []
        host = urlsplit(address).netloc
        page.route(re.compile(f"^https?://(?!{re.escape(host)}/)"), self._block)
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("pageerror", lambda error: "blob:" in (error.stack or "") and self.faults.append(error.stack))
        page.goto(address)
        self.view = page.locator(".jp-OutputArea-output > .ls-view, .jp-OutputArea-output.ls-view").first
        expect(self.field("Target")).to_be_visible()

    def _block(self, route):
        self.faults.append(f"request: {route.request.url}")
        route.abort()

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }", [name, arguments]
        )

    def show(self, expression, setup=""):
        """Runs the notebook with its code replaced, so that it shows `view = expression` after `setup`."""
        start = "import layerscope as ls\nbench.close()\nif 'view' in dir(): view.close()"
        code = f"{start}\n{textwrap.dedent(setup)}\nview = {expression}\nview"
        cell = f"{_NOTEBOOK}.content.widgets.find(cell => cell.model.type === 'code').model"
        self.page.evaluate(f"code => {cell}.sharedModel.setSource(code)", code)
        self.command("notebook:run-all-cells")
        expect(self.view.get_by_label("Target").first).to_be_visible()
        return self.view

    def ask(self, expression):
        """The value of a Python expression in the kernel. It must be a literal."""
        answer = self.page.evaluate(_ASK, expression)
        assert answer["status"] == "ok", f"{answer['ename']}: {answer['evalue']}"
        return ast.literal_eval(answer["data"]["text/plain"])

    def find(self, selector, text=None):
        """What is on show: views that share the workbench keep their hidden pages in the document."""
        return self.view.locator(selector, has_text=text).filter(visible=True)

    def field(self, label):
        return self.view.get_by_label(label, exact=True).filter(visible=True)

    def button(self, name):
        return self.view.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        """Chooses the first tab whose name starts so."""
        tab = self.view.get_by_role("tab", name=re.compile(f"^{re.escape(name)}")).first
        tab.click()
        expect(tab).to_have_attribute("aria-selected", "true")

    def enter(self, label, text):
        self.field(label).fill(str(text))
        self.field(label).press("Enter")

    def upload(self, name, path):
        with self.page.expect_file_chooser() as chooser:
            self.button(name).first.click()
        chooser.value.set_files(path)

    def download(self, name, folder):
        with self.page.expect_download() as started:
            self.button(name).first.click()
        path = folder / started.value.suggested_filename
        started.value.save_as(path)
        return path


@contextlib.contextmanager
def chromium():
    """The one on PATH, or else Playwright's own."""
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=next(programs, None)) as browser:
        yield browser


@contextlib.contextmanager
def browsing(address, width=1366, height=657):
    """The default is the window of a small laptop."""
    with chromium() as browser:
        yield Lab(new_page(browser, width, height), address)


def new_page(browser, width=1366, height=657):
    page = browser.new_page(
        viewport={"width": width, "height": height}, permissions=["clipboard-read", "clipboard-write"]
    )
    page.set_default_timeout(PATIENCE_MS)
    return page
