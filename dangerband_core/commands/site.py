"""`dangerband site`: the README, the executed notebooks and the docs as linked pages that open offline."""

import posixpath
import re
import shutil
from pathlib import Path
from typing import Any

import mistune
import nbformat
from latex2mathml.converter import convert
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from dangerband_core import paths
from dangerband_core.errors import DangerbandError
from dangerband_core.pages import render


def site(out: Path) -> None:
    root = paths.root()
    groups = {
        "": [path for path in [root / "README.md"] if path.exists()],
        "Notebooks": sorted(root.glob("notebooks/*.ipynb")),
        "Manual": sorted(root.glob("docs/*.md")),
    }
    sources = [path for group in groups.values() for path in group]
    # The first page is the README, or without one the first notebook.
    names = {path: "index.html" if path == sources[0] else f"{path.stem}.html" for path in sources}
    pages = {path: _Page(path, names) for path in sources}
    contents = {heading: [(names[path], pages[path].title) for path in group] for heading, group in groups.items()}
    order = [link for links in contents.values() for link in links]
    out.mkdir(parents=True, exist_ok=True)
    for i, (path, page) in enumerate(pages.items()):
        before, after = order[max(i - 1, 0) : i], order[i + 1 : i + 2]
        text = render(
            "page.html",
            title=page.title,
            content=page.content,
            contents=contents,
            here=names[path],
            neighbors=[(t, f"← {name}") for t, name in before] + [(t, f"{name} →") for t, name in after],
            highlighting=Markup(HtmlFormatter(nobackground=True).get_style_defs(".highlight")),
        )
        (out / names[path]).write_text(text, encoding="utf-8")
        for attached in page.attached:
            (copy := out / "files" / attached.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(attached, copy)
    print(f"Wrote {len(pages)} pages. Open {out / 'index.html'}")


class _Page(mistune.HTMLRenderer):
    def __init__(self, path: Path, names: dict[Path, str]) -> None:
        super().__init__(escape=True)
        self._path, self._names = path, names
        self.title, self.attached = "", list[Path]()
        self._markdown = mistune.create_markdown(renderer=self, plugins=["table", "math"])
        if path.suffix == ".md":
            self.content = self._prose(path.read_text(encoding="utf-8"))
        else:
            self.content = Markup().join(map(self._cell, nbformat.read(path, as_version=4).cells))

    def _prose(self, text: str) -> Markup:
        return Markup(self._markdown(re.sub(r"<!--.*?-->", "", text)))

    def _cell(self, cell: Any) -> Markup:
        if cell.cell_type != "code":
            return self._prose(cell.source)
        if cell.execution_count is None and cell.source.strip():
            raise DangerbandError(f"{self._path.name} is not executed. First run: dangerband reproduce")
        code = Markup(highlight(cell.source, PythonLexer(), HtmlFormatter()))
        return Markup("<details><summary>code</summary>{}</details>").format(code) + Markup().join(
            map(_output, cell.outputs)
        )

    def heading(self, text: str, level: int, **_: Any) -> str:
        plain = Markup(text).striptags()
        self.title = self.title or plain
        anchor = re.sub(r"[^\w -]", "", plain.lower()).replace(" ", "-")
        return f'<h{level} id="{anchor}">{text}</h{level}>\n'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        return super().link(text, self._within_site(url), title)

    def image(self, text: str, url: str, title: str | None = None) -> str:
        return super().image(text, self._within_site(url), title)

    def _within_site(self, url: str) -> str:
        """Links between the sources lead to their pages, and any other file of the collection is copied."""
        file, mark, anchor = url.partition("#")
        if file and ":" not in file:
            target, root = Path(posixpath.normpath(self._path.parent / file)), paths.root()
            if target in self._names:
                url = self._names[target] + mark + anchor
            elif target.is_file() and target.is_relative_to(root):
                self.attached.append(target)
                url = f"files/{target.relative_to(root).as_posix()}"
        return url

    # Browsers draw MathML by themselves, so formulas need no script.
    def inline_math(self, text: str) -> str:
        return convert(text)

    def block_math(self, text: str) -> str:
        return convert(text, display="block")


def _output(output: Any) -> Markup:
    data = output.get("data", {})
    if "image/png" in data:
        shown = output.metadata.get("image/png", {})
        image = Markup('<p><img src="data:image/png;base64,{}" width="{}" alt="{}"></p>')
        return image.format(data["image/png"].strip(), shown.get("width", ""), shown.get("alt", ""))
    if "text/html" in data:
        return Markup(re.sub(r'(<a href="\w+)\.ipynb"', r'\1.html"', data["text/html"]))
    return Markup('<pre class="transcript">{}</pre>').format(output.get("text") or data.get("text/plain", ""))
