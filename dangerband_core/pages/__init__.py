"""HTML pages that need no network and no script. Every value is escaped unless it is marked as markup."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)
