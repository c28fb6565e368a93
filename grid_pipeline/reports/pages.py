"""Self-contained HTML pages from the templates in this package."""

import base64
import io
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from grid_pipeline.reports import words

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def png_uri(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def _figure_uri(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return png_uri(png)


TEMPLATES = Environment(
    loader=PackageLoader("grid_pipeline.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"data_uri": _figure_uri, "number": words.number}
TEMPLATES.tests["known"] = pd.notna
TEMPLATES.globals |= {
    function.__name__: function
    for function in (
        words.amplitude,
        words.class_name,
        words.counted,
        words.dates,
        words.duration,
        words.hertz,
        words.millihertz,
        words.moment,
        words.month_name,
        words.month_names,
        words.percent,
        words.slope,
    )
}


def render(
    template: str,
    *,
    title: str,
    is_simulated: bool,
    is_neso: bool = False,
    index: str | None = "index.html",
    **context: Any,
) -> str:
    """`is_neso` credits NESO for the data, and `index` is the way back to the list of reports."""
    return TEMPLATES.get_template(template).render(
        title=title, is_simulated=is_simulated, is_neso=is_neso, index=index, **context
    )
