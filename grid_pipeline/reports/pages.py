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


def _figure_uri(figure: "Figure") -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return png_uri(png)


_TEMPLATES = Environment(
    loader=PackageLoader("grid_pipeline.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"data_uri": _figure_uri, "number": words.number}
_TEMPLATES.tests["known"] = pd.notna
_TEMPLATES.globals |= {
    "hertz": words.hertz,
    "percent": words.percent,
    "slope": words.slope,
    "counted": words.counted,
    "duration": words.duration,
    "millihertz": words.millihertz,
    "moment": words.moment,
    "month_name": words.month_name,
    "month_names": words.month_names,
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
    return _TEMPLATES.get_template(template).render(
        title=title, is_simulated=is_simulated, is_neso=is_neso, index=index, **context
    )
