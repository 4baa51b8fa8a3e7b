"""`dangerband site`: the README, the executed notebooks and the docs, built by Sphinx to open offline."""

import errno
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from dangerband_core import paths
from dangerband_core.folders import Folder
from dangerband_core.site.settings import SETTINGS
from dangerband_core.site.sources import Sources

MADE = ("_*/**/*", "files/**/*", ".buildinfo", "objects.inv", "searchindex.js")
"""A site's files, apart from its pages."""


def site(out: Path) -> None:
    folder = Folder(out, "site", _unmarked)
    # Sphinx and myst-nb leave working files beside their output, so they work elsewhere.
    with tempfile.TemporaryDirectory() as scratch, docutils_namespace():
        source, built = Path(scratch, "source"), Path(scratch, "built")
        pages = Sources(paths.root(), source).write()
        Sphinx(source, None, built, Path(scratch, "doctrees"), "html", SETTINGS, None, sys.stderr).build()
        if not shutil.disk_usage(scratch).free:  # Sphinx only warns of a page that it could not write
            raise OSError(errno.ENOSPC, "No space left on device", tempfile.gettempdir())
        (source / "files").rename(built / "files")
        folder.write({f.relative_to(built).as_posix(): f.read_bytes() for f in built.rglob("*") if f.is_file()})
    print(f"Wrote {pages} pages. Open {out / 'index.html'}")


def _unmarked(out: Path) -> list[Path] | None:
    if not (out / "files/answers/index.js").is_file():
        return None
    pages = [page for page in out.glob("*.html") if b"_static/site.css" in page.read_bytes()]
    return [*pages, *(file for pattern in MADE for file in out.glob(pattern) if file.is_file())]
