"""Real JupyterLab, and Notebook 7, in Chromium."""

import contextlib
import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
from support import missing, need

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
# Only our own server can be reached, so a view that needed the network would show it.
_OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


@contextlib.contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        missing("Chromium")
    with need("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*_QUIET, _OFFLINE])


def notebook_of(*cells):
    """A cell is its code, or a saved output as a dict from MIME type to content."""
    new = nbformat.v4
    made = [
        new.new_code_cell(cell)
        if isinstance(cell, str)
        else new.new_code_cell("saved", outputs=[new.new_output("display_data", cell)])
        for cell in cells
    ]
    return new.new_notebook(
        cells=made, metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    )


class Lab:
    """One private server. Each `open` gives a Playwright page on a notebook of its own."""

    def __init__(self, browser, home):
        need("jupyterlab")
        self.browser, self.home, self.root = browser, home, home / "notebooks"
        self.root.mkdir()
        self._numbers = itertools.count()
        self._token = secrets.token_hex(16)
        folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
        self._env = {
            **os.environ,
            **{name: str(home / name) for name in folders},
            "JUPYTER_TOKEN": self._token,
        }
        self._env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._set("apputils-extension/notification", fetchNews="false", checkForUpdates=False)
        self._set("notebook-extension/tracker", windowingMode="none")
        flags = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            f"--ServerApp.root_dir={self.root}",
        ]
        flags += [f"--{app}.expose_app_in_browser=True" for app in ("LabApp", "JupyterNotebookApp")]
        flags += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
        with (home / "server.log").open("w") as log:
            self._server = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *flags], env=self._env, stdout=log, stderr=log
            )

    def _set(self, plugin, **values):
        path = self.home / f"JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))

    def _url(self):
        for _ in range(1200):
            for found in (self.home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"):
                if found.stat().st_size:
                    return json.loads(found.read_text())["url"]
            assert self._server.poll() is None, (self.home / "server.log").read_text()
            time.sleep(0.1)
        raise TimeoutError("JupyterLab did not start")

    @contextlib.contextmanager
    def open(self, notebook, trusted=False, dark=False, run=False, width=1200, height=1600, classic=False):
        """`run` runs every cell, which also makes its outputs trusted. `classic` picks Notebook 7."""
        name = f"n{next(self._numbers)}"
        path = self.root / f"{name}.ipynb"
        # Trust goes by content, so each copy must differ.
        nbformat.write(
            nbformat.from_dict({**notebook, "metadata": {**notebook.metadata, "title": name}}), path
        )
        if trusted:
            subprocess.run(
                [sys.executable, "-m", "jupyter", "trust", path],
                env=self._env,
                check=True,
                capture_output=True,
            )
        self._set("apputils-extension/themes", theme="JupyterLab Dark" if dark else "JupyterLab Light")
        page = self.browser.new_page(viewport={"width": width, "height": height})
        try:
            page.set_default_timeout(90_000)
            route = "notebooks" if classic else f"lab/workspaces/{name}/tree"
            page.goto(f"{self._url()}{route}/{path.name}?token={self._token}")
            page.wait_for_function(f"{_KERNEL}?.status === 'idle'")
            page.wait_for_selector("#jupyterlab-splash", state="detached")
            page.evaluate("jupyterapp.shell.collapseLeft()")
            if run:
                page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
            yield page
            page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
        finally:
            page.close()

    def close(self):
        self._server.terminate()
        self._server.wait(60)
