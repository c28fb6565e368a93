"""Self-contained HTML pages from the templates in this package."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from grid_pipeline.reports.figures import to_data_uri
from grid_pipeline.reports.words import number

_TEMPLATES = Environment(
    loader=PackageLoader("grid_pipeline.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"data_uri": to_data_uri, "number": number}


def render(template: str, *, title: str, is_simulated: bool, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        title=title, is_simulated=is_simulated, **context
    )
