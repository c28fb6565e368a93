"""The pages of the semi-supervised studies."""

import pyarrow as pa

from grid_pipeline.lake.step import step


@step("page", "study", "studies")
def study_ssl_methods(ssl_method_scores: pa.Table, is_simulated: bool) -> str:
    """SAT-SSL and its rivals on the lake's labelled PMU events: the paper's Table 4 and more."""
    from grid_pipeline.reports.ssl_scores import study_page

    return study_page("Semi-supervised methods on PMU events", ssl_method_scores, is_simulated)


@step("page", "study", "studies")
def study_ssl_pictures(ssl_picture_scores: pa.Table) -> str:
    """SAT-SSL and its rivals on CIFAR-10 and SVHN: the paper's Tables 2 and 3."""
    from grid_pipeline.reports.ssl_scores import study_page

    return study_page("Semi-supervised methods on pictures", ssl_picture_scores, False)
