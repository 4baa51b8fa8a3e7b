"""The pages as Sphinx gets them: copies in one folder, with their links, downloads and folds."""

import os
import re
import shutil
from base64 import b64encode
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import nbformat
from markupsafe import Markup

from dangerband_core.edge.export import data_set
from dangerband_core.edge.findings import FINDING, PASSAGE
from dangerband_core.edge.site.browser import Browser
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.results import read_table
from dangerband_core.notebook.tables import as_html, as_markdown
from dangerband_core.userfiles import read_text

FORMATS = {"pdf": "PDF", "png": "PNG", "csv": "CSV", "tex": "LaTeX"}
DATA_SET = "data"
"""The page that offers it."""


def _as_the_tour_sorts(notebooks: list[Path]) -> dict[str, list[Path]]:
    """Each paragraph of the first notebook's "Where next" is a group. The first takes what no other links to."""
    cells = (cell.source for path in notebooks[:1] for cell in nbformat.read(path, as_version=4).cells)
    first, *others = re.findall(r"(?m)^\*\*(.+?)\.\*\*(.*)", "\n".join(cells).partition("## Where next")[2]) or [
        ("Notebooks", "")
    ]
    groups = {title: [path for path in notebooks if f"({path.name})" in text] for title, text in others}
    return {first[0]: [path for path in notebooks if not any(path in its for its in groups.values())], **groups}


class Sources:
    def __init__(self, root: Path, target: Path) -> None:
        self.root, self.target, self.browser = root, target, Browser(root, target / "files" / "answers")
        readme = [path for path in [root / "README.md"] if path.exists()]
        # The manual follows the README's table of pages, which comes last in it.
        listed = "".join(read_text(path) for path in readme)
        docs = sorted(root.glob("docs/*.md"), key=lambda path: (listed.rfind(f"docs/{path.name}"), path))
        docs += root.glob("CHANGELOG.md")
        notebooks = sorted(root.glob("notebooks/*.ipynb"))
        self.groups = _as_the_tour_sorts(notebooks) | {"Manual": docs}
        # The first page is the README, or without one the first notebook.
        pages = [*readme, *notebooks, *docs]
        self.names = {path: "index" if path == pages[0] else path.stem for path in pages}

    def write(self) -> int:
        """Returns the number of pages."""
        (self.target / "files").mkdir(parents=True)
        for path, name in self.names.items():
            contents = self._contents() if name == "index" else ""
            text = self._markdown(path) + contents if path.suffix == ".md" else self._notebook(path, contents)
            (self.target / f"{name}{path.suffix}").write_text(text, encoding="utf-8")
        self.browser.write()
        if DATA_SET in self.names.values():
            self._offer_data_set()
        shutil.copy(Path(__file__).with_name("answers.md"), self.target)
        return len(self.names) + 1

    def _offer_data_set(self) -> None:
        for name, tables in [its for its in self.browser.studies.items() if not its[0].startswith("probe")][:1]:
            with ZipFile(self.target / "files" / f"{name}.zip", "w", ZIP_DEFLATED) as archive:
                for file, content in data_set(tables, list(tables.study.experiments)).items():
                    archive.writestr(ZipInfo(f"{name}/{file}"), content, ZIP_DEFLATED)
            link = f'<p><a href="files/{quote(name)}.zip" download>Download the data set</a></p>'
            page, heading = self.target / f"{DATA_SET}.md", "## The data set\n"
            page.write_text(page.read_text("utf-8").replace(heading, f"{heading}\n{link}\n"), encoding="utf-8")

    def _contents(self) -> str:
        groups = {
            title: [self.names[p] for p in pages if self.names[p] != "index"] for title, pages in self.groups.items()
        }
        groups["Manual"].append("answers")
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

        text = re.sub(r"(?m)^!\[.*\]\((.*)\)$", r"[\g<0>](\1)", read_text(path).replace("\r\n", "\n"))  # a tap opens it
        return self._prose(PASSAGE.sub(table, FINDING.sub(r"\n\1\n", text)), path)

    def _notebook(self, path: Path, contents: str) -> str:
        notebook = nbformat.read(path, as_version=4)
        notebook.cells = [cell for cell in notebook.cells if not cell.source.startswith("Next: ")]  # the theme has one
        saved = (
            output.get("metadata", {}).get("dangerband")
            for cell in notebook.cells
            for output in cell.get("outputs", [])
        )
        results = {(self.root / name).with_name("results.csv") for name in saved if name}
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = self._prose(cell.source, path)
            elif cell.cell_type == "code" and cell.source.strip():
                if cell.execution_count is None:
                    raise DangerbandError(f"{path.name} is not executed. First run: dangerband reproduce")
                cell.metadata = {"tags": ["hide-input"]}
                cell.outputs = [shown for output in cell.outputs for shown in self._output(output, path)]
        # From disk, a browser would show a linked notebook as text, and not save it.
        inline = f"data:application/x-ipynb+json;base64,{b64encode(path.read_bytes()).decode()}"
        offered = [
            (inline, path.name),
            *((self._attached(file), file.name) for file in sorted(results) if file.is_file()),
        ]
        links = " · ".join(Markup('<a href="{0}" download="{1}">{1}</a>').format(*its) for its in offered)
        notebook.cells.append(nbformat.v4.new_markdown_cell(f'<p class="downloads">Download {links}</p>\n{contents}'))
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
            image = Markup('<a href="{0}"><img src="{0}" width="{width}" alt="{alt}"></a>')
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
