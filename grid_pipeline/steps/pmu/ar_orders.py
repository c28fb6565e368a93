"""Whether the spectra's autoregressive order suits each site."""

from typing import Any

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.lake.schema import FLOAT, INT, TEXT, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.screen import SpectraSettings
from grid_pipeline.signals.spectra import differenced_windows
from grid_pipeline.steps.series import read_series

MOST_DAYS, WINDOWS_PER_DAY = 4, 50

PMU_AR_ORDERS = Table(
    Column("site", TEXT, "The PMU site."),
    Column("sampled_month", TEXT, "Its latest month, from which the windows come."),
    Column("sampled_windows", INT, "How many: up to 50 from each of up to 4 days."),
    Column("ar_order", INT, "The order in use."),
    Column("aic_order_median", FLOAT, "The order that Akaike's criterion picks, up to twice that."),
    Column("aic_order_90th_percentile", FLOAT, "The order that is enough for nine windows in ten."),
    Column("white_share", FLOAT, "The share whose residuals pass a Ljung–Box test at 5%."),
)


@step(PMU_AR_ORDERS, "train", "pmu", is_trained=True)
def pmu_ar_orders(pmu_clean: list[Stored], settings: SpectraSettings) -> Rows:
    """How well the order of `pmu_spectra` fits each site that has a window that varies."""
    from grid_pipeline.signals.screening.ar_order import check_order

    latest = {one.part.site: one for one in sorted(pmu_clean, key=lambda one: str(one.part))}
    rows: list[dict[str, Any]] = []
    for site, clean in latest.items():
        checks = [check_order(window, order=settings.order) for window in _sample(clean)]
        if not checks:
            continue
        orders, whiteness_p = np.transpose(checks)
        rows.append(
            {
                "site": site,
                "sampled_month": clean.part.month,
                "sampled_windows": len(checks),
                "ar_order": settings.order,
                "aic_order_median": np.median(orders),
                "aic_order_90th_percentile": np.percentile(orders, 90),
                "white_share": np.mean(whiteness_p >= 0.05),
            }
        )
    return as_columns(rows, PMU_AR_ORDERS)


def _sample(clean: Stored) -> list[Floats]:
    sample: list[Floats] = []
    for day in clean.files[:: -(-len(clean.files) // MOST_DAYS)]:
        windows = differenced_windows(read_series(clean, *day.part.bounds).frequency_hz)
        varying = np.flatnonzero(np.ptp(windows, axis=1) > 0)
        sample.extend(windows[varying[:: len(varying) // WINDOWS_PER_DAY + 1]])
    return sample
