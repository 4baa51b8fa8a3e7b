"""Sphinx's settings, and an extension for two things that it lacks: offline formulas, and links to the glossary."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx

SETTINGS: dict[str, Any] = {
    "project": "dangerband",
    "extensions": ["myst_nb", __name__],
    "exclude_patterns": ["files"],
    "smartquotes": False,  # they would turn the hyphens of a flag into a dash
    "myst_enable_extensions": ["dollarmath"],
    "myst_dmath_allow_digits": False,
    "myst_dmath_allow_space": False,
    "myst_all_links_external": True,  # `Sources` has resolved them, in outputs too
    "nb_execution_mode": "off",
    "nb_code_prompt_show": "Show code",
    "nb_code_prompt_hide": "Hide code",
    "html_theme": "sphinx_book_theme",
    "html_title": "dangerband",
    "html_theme_options": {
        "home_page_in_toc": True,
        "use_download_button": False,  # it would give our prepared copy, and not the notebook
        "use_fullscreen_button": False,
        "footer_content_items": [],
        "navbar_persistent": [],
    },
    "html_context": {"default_mode": "light"},
    "html_static_path": [str(Path(__file__).with_name("static"))],
    "html_css_files": ["site.css"],
    "html_copy_source": False,
    "html_use_index": False,
    "html_math_renderer": "mathml",
    "html_show_search_summary": False,  # excerpts are fetched, which a browser forbids under file://
}


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_mathml("inline"), None), (_mathml("block"), None))
    app.connect("doctree-resolved", _link_terms)


def _mathml(display: str) -> Callable[[Any, Any], None]:
    """Browsers draw MathML by themselves. Sphinx's own renderer would fetch MathJax."""

    def visit(writer: Any, formula: Any) -> None:
        writer.body.append(convert(formula.astext(), display=display))
        raise nodes.SkipNode

    return visit


def _link_terms(app: Sphinx, page: nodes.document, name: str) -> None:
    """Each heading of the glossary is a term. Its first use in a page's prose gets a link, and its meaning on hover."""
    if name == "glossary" or "glossary" not in app.env.found_docs:
        return
    _, *entries = app.env.get_doctree("glossary").findall(nodes.section)
    for entry in entries:
        term = re.compile(rf"(?<![\w-])({re.escape(entry[0].astext())}s?)(?![\w-])")
        for text in page.findall(nodes.Text):
            if term.search(text) and _is_prose(text.parent):
                before, word, after = term.split(text, maxsplit=1)
                target = {"refuri": f"glossary.html#{entry['ids'][0]}", "reftitle": entry[1].astext()}
                link = nodes.reference("", word, classes=["term"], **target)
                text.parent.replace(text, [nodes.Text(before), link, nodes.Text(after)])
                break


def _is_prose(node: nodes.Element) -> bool:
    """Not a heading, code or a link."""
    return _is_prose(node.parent) if isinstance(node, nodes.strong | nodes.emphasis) else type(node) is nodes.paragraph
