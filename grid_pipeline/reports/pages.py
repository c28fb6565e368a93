"""Self-contained HTML pages from the templates in this package."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from grid_pipeline.reports.figures import to_data_uri


def number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:,.{digits}f}"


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
