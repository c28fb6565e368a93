"""The pages of the TC-TSS studies: what `grid-pipeline study NAME` builds."""

import pyarrow as pa

from grid_pipeline.lake.parts import Recording
from grid_pipeline.lake.step import step
from grid_pipeline.settings.tctss import TransferSettings

study = step("page", "study", "studies")


def _origin(recording: Recording, is_simulated: bool) -> dict[str, bool]:
    return {"is_neso": recording.is_neso, "is_simulated": is_simulated}


@study
def study_embedding_map(
    embedding_map_points: pa.Table, recording: Recording, is_simulated: bool
) -> str:
    """UMAP and t-SNE of the test embeddings, in three dimensions."""
    from grid_pipeline.reports.tctss_studies import map_page

    return map_page(embedding_map_points.to_pandas(), _origin(recording, is_simulated))


@study
def study_augmentations(
    augmentation_scores: pa.Table, recording: Recording, is_simulated: bool
) -> str:
    """What each augmentation adds to TC-TSS."""
    from grid_pipeline.reports.tctss_studies import variants_page

    about = (
        "An encoder is trained for each row. Full permutation mixes segments over the whole "
        "window, where the default only swaps neighbours."
    )
    return variants_page(
        augmentation_scores.to_pandas(), "Augmentations", about, _origin(recording, is_simulated)
    )


@study
def study_window_lengths(
    window_length_scores: pa.Table, recording: Recording, is_simulated: bool
) -> str:
    """Windows of 30, 60 and 120 s."""
    from grid_pipeline.reports.tctss_studies import variants_page

    about = "Windows do not overlap, so each length has its own labels and its own encoder."
    return variants_page(
        window_length_scores.to_pandas(), "Window lengths", about, _origin(recording, is_simulated)
    )


@study
def study_label_budget(
    label_budget_scores: pa.Table, recording: Recording, is_simulated: bool
) -> str:
    """Score against the share of labels, for raw windows, the untrained encoder and TC-TSS."""
    from grid_pipeline.reports.tctss_studies import levels_page

    about = "Each classifier gets a share of each class's training labels, and at least one."
    scores = label_budget_scores.to_pandas().assign(variant="labels")
    return levels_page(scores, "Label budget", about, _origin(recording, is_simulated))


@study
def study_robustness(robustness_scores: pa.Table, recording: Recording, is_simulated: bool) -> str:
    """Added noise and missing samples."""
    from grid_pipeline.reports.tctss_studies import levels_page

    about = (
        "Models are fitted on clean windows and tested on faulty ones, against the clean labels. "
        "Lost samples are bridged by straight lines. Here the band rule can be wrong too."
    )
    scores = robustness_scores.to_pandas()
    return levels_page(scores, "Noise and missing samples", about, _origin(recording, is_simulated))


@study
def study_calibration(
    calibration_scores: pa.Table, recording: Recording, is_simulated: bool
) -> str:
    """The classifiers' scores as probabilities."""
    from grid_pipeline.reports.tctss_studies import calibration_page

    return calibration_page(calibration_scores.to_pandas(), _origin(recording, is_simulated))


@study
def study_oversampling(
    oversampling_scores: pa.Table, recording: Recording, is_simulated: bool
) -> str:
    """Oversampling that keeps time order."""
    from grid_pipeline.reports.tctss_studies import variants_page

    about = (
        "Each disturbed training window is joined by copies of itself, or by the real windows that "
        "start 5, 10, ... s later and are disturbed too. Those overlap their neighbours, so only "
        "the split by time is scored."
    )
    return variants_page(
        oversampling_scores.to_pandas(), "Oversampling", about, _origin(recording, is_simulated)
    )


@study
def study_transfer(
    transfer_scores: pa.Table, settings: TransferSettings, recording: Recording, is_simulated: bool
) -> str:
    """An encoder that was trained elsewhere, with and without fine-tuning."""
    from grid_pipeline.reports.tctss_studies import variants_page

    source = (
        f"comes from the lake at {settings.source_lake}"
        if settings.source_lake
        else "was trained on a simulated series, since [transfer] in settings.toml names no lake"
    )
    about = f"The borrowed encoder {source}. The classifiers are always fitted here."
    return variants_page(
        transfer_scores.to_pandas(), "Transfer", about, _origin(recording, is_simulated)
    )
