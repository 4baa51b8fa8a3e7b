"""The pages as Sphinx gets them: copies in one folder, with their links, downloads and folds."""

import os
import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import nbformat
from markupsafe import Markup

from dangerband_core.edge.findings import PASSAGE
from dangerband_core.edge.site.browser import Browser
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.results import read_table
from dangerband_core.notebook.tables import as_html, as_markdown
from dangerband_core.userfiles import read_text

FORMATS = {"pdf": "PDF", "png": "PNG", "csv": "CSV", "tex": "LaTeX"}


class Sources:
    def __init__(self, root: Path, target: Path) -> None:
        self.root, self.target, self.browser = root, target, Browser(root, target / "files" / "answers")
        readme = [path for path in [root / "README.md"] if path.exists()]
        # The manual follows the README's table of pages, which comes last in it.
        listed = "".join(read_text(path) for path in readme)
        docs = sorted(root.glob("docs/*.md"), key=lambda path: (listed.rfind(f"docs/{path.name}"), path))
        docs += root.glob("CHANGELOG.md")
        self.groups = {"Notebooks": sorted(root.glob("notebooks/*.ipynb")), "Manual": docs}
        # The first page is the README, or without one the first notebook.
        pages = [*readme, *self.groups["Notebooks"], *docs]
        self.names = {path: "index" if path == pages[0] else path.stem for path in pages}

    def write(self) -> int:
        """Returns the number of pages."""
        (self.target / "files").mkdir(parents=True)
        for path, name in self.names.items():
            contents = self._contents() if name == "index" else ""
            text = self._markdown(path) + contents if path.suffix == ".md" else self._notebook(path, contents)
            (self.target / f"{name}{path.suffix}").write_text(text, encoding="utf-8")
        self.browser.write()
        shutil.copy(Path(__file__).with_name("answers.md"), self.target)
        return len(self.names) + 1

    def _contents(self) -> str:
        groups = {
            title: [self.names[p] for p in pages if self.names[p] != "index"] for title, pages in self.groups.items()
        }
        groups["Notebooks"].append("answers")
        return "".join(
            "\n".join(["\n```{toctree}", ":hidden:", f":caption: {title}", *names, "```\n"])
            for title, names in groups.items()
        )

    def _markdown(self, path: Path) -> str:
        def table(passage: re.Match[str]) -> str:
            """A generated passage that is a whole saved table is shown as the notebook shows it."""
            saved = (self.root / passage[1]).with_suffix("")
            links = dict(re.findall(r"\| \[([^]|]+)\]\(([^)|]+)\)", passage[2]))
            if not (csv := Path(f"{saved}.csv")).exists() or as_markdown(text := read_table(csv), links) != passage[2]:
                return passage[2]
            html = as_html(text, links={label: self._within_site(url, path) for label, url in links.items()})
            shown = self.browser.linked(str(html), saved, self.names[path]) + self._downloads(saved)
            return f'```{{raw}} html\n<div class="wide">{shown}</div>\n```\n'

        return self._prose(PASSAGE.sub(table, read_text(path).replace("\r\n", "\n")), path)

    def _notebook(self, path: Path, contents: str) -> str:
        notebook = nbformat.read(path, as_version=4)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = self._prose(cell.source, path)
            elif cell.cell_type == "code" and cell.source.strip():
                if cell.execution_count is None:
                    raise DangerbandError(f"{path.name} is not executed. First run: dangerband reproduce")
                cell.metadata = {"tags": ["hide-input"]}
                cell.outputs = [shown for output in cell.outputs for shown in self._output(output, path)]
        link = Markup('<p class="downloads"><a href="{}" download>Download this notebook</a></p>')
        notebook.cells.append(nbformat.v4.new_markdown_cell(f"{link.format(self._attached(path))}\n{contents}"))
        return str(nbformat.writes(notebook))

    def _output(self, output: Any, page: Path) -> list[Any]:
        """The output, and after one of our tables or figures its downloads."""
        data, name = output.get("data", {}), output.get("metadata", {}).get("dangerband")
        if "text/html" in data:
            link = re.compile(r'(?<=<a href=")[^"]+')
            data["text/html"] = link.sub(lambda url: self._within_site(url[0], page), data["text/html"])
        if not name or not (downloads := self._downloads(saved := self.root / name)):
            return [output]
        if picture := output.metadata.get("image/png"):
            image = Markup('<a href="{0}"><img src="{0}" width="{width}" alt="{alt}" loading="lazy"></a>')
            shown: str = image.format(self._attached(Path(f"{saved}.png")), **picture)
        else:
            shown = self.browser.linked(data["text/html"], saved, self.names[page])
        return [nbformat.v4.new_output("display_data", {"text/html": str(part)}) for part in (shown, downloads)]

    def _downloads(self, saved: Path) -> str:
        files = {label: file for kind, label in FORMATS.items() if (file := Path(f"{saved}.{kind}")).is_file()}
        links = [Markup('<a href="{}" download>{}</a>').format(self._attached(f), label) for label, f in files.items()]
        return f'<p class="downloads">Download {" · ".join(links)}</p>' if links else ""

    def _prose(self, text: str, page: Path) -> str:
        # Code is matched first, so that what only looks like a link in it stays as it is.
        pattern = r"(?s)(`+).*?\1|(?<=\]\()[^)\s]+(?=\))"
        return re.sub(pattern, lambda found: found[0] if found[1] else self._within_site(found[0], page), text)

    def _within_site(self, url: str, page: Path) -> str:
        """Links between the sources lead to their pages, and any other file of the collection is copied."""
        file, mark, anchor = url.partition("#")
        if file and ":" not in file:
            target = Path(os.path.normpath(page.parent / unquote(file)))
            if target in self.names:
                return f"{quote(self.names[target])}.html{mark}{anchor}"
            if target.is_file() and target.is_relative_to(self.root):
                return self._attached(target)
        return url

    def _attached(self, file: Path) -> str:
        name = Path("files", file.relative_to(self.root))
        (self.target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, self.target / name)
        return quote(name.as_posix())
