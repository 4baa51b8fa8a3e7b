"""Links, as JupyterLab follows them under `make lab`."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from dangerband_core.paths import SHIPPED
from tests.chromium import chromium


def test_a_notebooks_links_open_in_jupyterlab(tmp_path):
    (recipe,) = re.findall(r"\$\(BIN\)/jupyter (lab.*)", (SHIPPED / "Makefile").read_text())
    quiet = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    quiet += [
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [Path(sys.executable).with_name("jupyter"), *shlex.split(recipe), *quiet]
    # JupyterLab copies a notebook that it opens, and must not leave that in the collection.
    command.append(f"--FileCheckpoints.checkpoint_dir={tmp_path / 'checkpoints'}")
    own = {**os.environ, "HOME": str(tmp_path)}
    with (
        chromium() as browser,
        subprocess.Popen(command, cwd=SHIPPED, env=own, stderr=subprocess.PIPE, text=True) as lab,
    ):
        try:
            url = next(
                found[0]
                for line in lab.stderr
                if (found := re.search(r"http://127\S+token=\w+", line))
            )
            # So that every cell is drawn.
            page = browser.new_page(viewport={"width": 1200, "height": 12000})
            page.set_default_timeout(120_000)
            page.goto(url)
            page.get_by_role("link", name="Every test").click()
            page.locator(".jp-MarkdownViewer h1", has_text="Every test").wait_for()
            page.locator(".lm-TabBar-tabLabel", has_text="00_start_here").last.click()
            page.locator(".jp-OutputArea a", has_text="Claim 2").first.click()
            page.locator(".jp-Notebook h1", has_text="Claim 2").wait_for()
        finally:
            lab.terminate()
            lab.communicate()
