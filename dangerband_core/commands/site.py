"""`dangerband site`: the README, the executed notebooks and the docs, built by Sphinx to open offline."""

import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from dangerband_core import paths
from dangerband_core.site.settings import SETTINGS
from dangerband_core.site.sources import Sources


def site(out: Path) -> None:
    # Sphinx and myst-nb leave working files beside their output, so they work elsewhere.
    with tempfile.TemporaryDirectory() as scratch, docutils_namespace():
        source, built = Path(scratch, "source"), Path(scratch, "built")
        pages = Sources(paths.root(), source).write()
        Sphinx(source, None, built, Path(scratch, "doctrees"), "html", SETTINGS, None, sys.stderr).build()
        shutil.copytree(built, out, dirs_exist_ok=True)
        shutil.copytree(source / "files", out / "files", dirs_exist_ok=True)
    print(f"Wrote {pages} pages. Open {out / 'index.html'}")
