"""`dangerband site`: the README, the executed notebooks and the docs, built by Sphinx to open offline."""

import errno
import shutil
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from dangerband_core import paths
from dangerband_core.folders import Folder
from dangerband_core.site.settings import SETTINGS
from dangerband_core.site.sources import Sources


def site(out: Path) -> None:
    Folder(out, "site", _unmarked)  # a refusal comes before the minute that building takes
    # Sphinx and myst-nb leave working files beside their output, so they work elsewhere.
    with tempfile.TemporaryDirectory() as scratch, docutils_namespace():
        source, built = Path(scratch, "source"), Path(scratch, "built")
        pages = Sources(paths.root(), source).write()
        Sphinx(source, None, built, Path(scratch, "doctrees"), "html", SETTINGS, None, sys.stderr).build()
        if not shutil.disk_usage(scratch).free:  # Sphinx only warns of a page that it could not write
            raise OSError(errno.ENOSPC, "No space left on device", tempfile.gettempdir())
        (source / "files").rename(built / "files")
        made = {file.relative_to(built).as_posix(): file.read_bytes() for file in built.rglob("*") if file.is_file()}
    Folder(out, "site", partial(_unmarked, made=made)).write(made)
    print(f"Wrote {pages} pages. Open {out / 'index.html'}")


def _unmarked(out: Path, made: Iterable[str] = ()) -> list[Path] | None:
    """Its pages, what they link to, and whatever this build makes again."""
    if not (out / "files/answers/index.js").is_file():
        return None
    pages = [page for page in out.glob("*.html") if b"_static/site.css" in page.read_bytes()]
    linked = (file for part in ("answers", "figures", "notebooks") for file in out.glob(f"files/{part}/**/*"))
    again = (out / name for name in made if "/" in name or not name.endswith(".html"))
    return [file for file in (*pages, *linked, *again) if file.is_file()]
