"""The TC-TSS studies. Each variant and seed is one cached trial."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel

from grid_pipeline.arrays import State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import read_stamp, read_state
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.schema import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    VECTOR,
    Column,
    Rows,
    Table,
    as_columns,
)
from grid_pipeline.lake.step import ExternalInput, Step, step
from grid_pipeline.lake.stored import Part, Stored
from grid_pipeline.settings.file import Settings
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.operations import StudySettings
from grid_pipeline.settings.tctss import EncoderSettings, SplitSettings, TransferSettings
from grid_pipeline.steps.neso.encoder import tctss_encoder as ENCODER_STEP
from grid_pipeline.steps.neso.evaluation import FOLD_COLUMNS
from grid_pipeline.steps.neso.measured import read_latest_days

if TYPE_CHECKING:
    from grid_pipeline.learning.tctss.experiments import Experiment

DAYS = {"tiny": 2, "default": 28, "paper": 181}
SEEDS = {"tiny": 1, "default": 3, "paper": 5}
TINY_EPOCHS = 1

STRENGTHS = ("noise_hz", "scaling", "permutation", "shift")
AUGMENTATIONS: dict[str, dict[str, float]] = {
    "all four": {},
    "none": dict.fromkeys(STRENGTHS, 0),
    **{f"no {name.removesuffix('_hz')}": {name: 0} for name in STRENGTHS},
    "with time warp": {"warp": 0.2},
    "full permutation": {"permutation": 200},
}
LABEL_SHARES = (1.0, 0.02, 0.05, 0.1, 0.25, 0.5)
FAULT_LEVELS = {"noise": (0, 0.002, 0.005, 0.01, 0.02, 0.05), "missing": (0, 0.1, 0.3, 0.5, 0.9)}
MAPPED_NORMAL_WINDOWS = 2000

TRIAL_COLUMNS = (
    Column("variant", TEXT, "What this trial does differently."),
    Column("seed", INT, "The seed of the encoder, the splits and the classifiers."),
    Column("days", FLOAT, "The days of complete windows that the trial had."),
    Column("epochs", INT, "The encoder's passes over the earlier half of them."),
)
TRIAL_SCORES = Table(
    *TRIAL_COLUMNS,
    Column("level", FLOAT, "The label share, noise SD or lost share, if any.", is_nullable=True),
    *FOLD_COLUMNS,
)
CALIBRATION_SCORES = Table(
    *TRIAL_SCORES.columns,
    Column("brier", FLOAT, "The mean squared error of the probabilities.", is_nullable=True),
    Column("calibration_error", FLOAT, "Mean gap of predicted and seen rates.", is_nullable=True),
    Column("predicted_rates", VECTOR, "The mean probability in each bin.", is_nullable=True),
    Column("observed_rates", VECTOR, "The share of disturbances in each bin.", is_nullable=True),
)
MAP_POINTS = Table(
    *TRIAL_COLUMNS,
    Column("is_disturbance", BOOL, "The window's label."),
    Column("level_hz", FLOAT, "The window's mean deviation from nominal."),
    Column("position", VECTOR, "Its three coordinates."),
)


class Trial(BaseModel, frozen=True):
    variant: str
    seed: int
    days: int
    is_tiny: bool

    def experiment(
        self, clean: list[Stored], band: BandSettings, training: EncoderSettings
    ) -> Experiment:
        from grid_pipeline.learning.tctss.experiments import Experiment

        splits = SplitSettings(seed=self.seed)
        training = training.model_copy(update={"seed": self.seed})
        if self.days == DAYS["paper"]:
            training = training.model_copy(update={"epoch_windows": self.days * 86_400})
        if self.is_tiny:
            splits = SplitSettings(folds=2, time_folds=1)
            training = training.model_copy(update={"epochs": TINY_EPOCHS})
        return Experiment(read_latest_days(clean, self.days), band, training, splits)

    def few(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return values[:2] if self.is_tiny else values

    def columns(self, experiment: Experiment, rows: Iterable[dict], table: Table) -> Rows:
        days = experiment.windows.deviations_hz.size / 86_400
        shared = self.model_dump() | {"days": days, "epochs": experiment.training.epochs}
        return as_columns((shared | row for row in rows), table)


def study_table(
    *variants: str, table: Table = TRIAL_SCORES
) -> Callable[[Callable[..., Rows]], Step]:
    """Declare a study's table. The tiny preset runs the first two variants, the map one seed."""

    def trials(settings: Settings) -> list[Trial]:
        study = settings[StudySettings]
        preset, seeds = study.preset, study.seeds or SEEDS[study.preset]
        return [
            Trial(variant=variant, seed=seed, days=DAYS[preset], is_tiny=preset == "tiny")
            for seed in range(1 if table is MAP_POINTS else seeds)
            for variant in (variants[:2] if preset == "tiny" else variants)
        ]

    return step(table, "study", "studies", runs=trials)


@study_table("umap", "tsne", table=MAP_POINTS)
def embedding_map_points(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """UMAP and t-SNE of the later half's embeddings: every disturbance, and some normal windows."""
    from grid_pipeline.learning.tctss.experiments import embedding_map

    experiment = trial.experiment(neso_clean, band, training)
    normal_count = MAPPED_NORMAL_WINDOWS // (20 if trial.is_tiny else 1)
    return trial.columns(
        experiment, embedding_map(experiment, trial.variant, normal_count), MAP_POINTS
    )


@study_table(*AUGMENTATIONS)
def augmentation_scores(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """Scores of encoders that were trained with each augmentation left out."""
    changed = training.model_copy(update=AUGMENTATIONS[trial.variant])
    experiment = trial.experiment(neso_clean, band, changed)
    return trial.columns(experiment, experiment.score("tctss"), TRIAL_SCORES)


@study_table("30 s", "60 s", "120 s")
def window_length_scores(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """Scores on raw windows and on embeddings, for each length of window."""
    length_s = int(trial.variant.removesuffix(" s"))
    experiment = replace(trial.experiment(neso_clean, band, training), length_s=length_s)
    rows = experiment.score("raw") + experiment.score("tctss")
    return trial.columns(experiment, rows, TRIAL_SCORES)


@study_table("tctss", "raw", "untrained")
def label_budget_scores(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """Scores with only a share of the training labels, for each kind of features."""
    from grid_pipeline.learning.tctss.experiments import label_budget

    experiment = trial.experiment(neso_clean, band, training)
    rows = label_budget(experiment, trial.variant, trial.few(LABEL_SHARES))
    return trial.columns(experiment, rows, TRIAL_SCORES)


@study_table(*FAULT_LEVELS)
def robustness_scores(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """Scores on test windows with added noise or lost samples, of models fitted on clean ones."""
    from grid_pipeline.learning.tctss.experiments import robustness

    experiment = trial.experiment(neso_clean, band, training)
    rows = robustness(experiment, trial.variant, trial.few(FAULT_LEVELS[trial.variant]))
    return trial.columns(experiment, rows, TRIAL_SCORES)


@study_table("as fitted", table=CALIBRATION_SCORES)
def calibration_scores(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """How well the classifiers' scores serve as probabilities, with and without Platt scaling."""
    from grid_pipeline.learning.tctss.experiments import calibrated

    experiment = trial.experiment(neso_clean, band, training)
    return trial.columns(experiment, calibrated(experiment), CALIBRATION_SCORES)


@study_table("none", "shifted", "copies")
def oversampling_scores(
    neso_clean: list[Stored], band: BandSettings, training: EncoderSettings, trial: Trial
) -> Rows:
    """By-time scores with more disturbed training windows: copies, or ones cut a little later."""
    from grid_pipeline.learning.tctss.experiments import oversampling

    experiment = trial.experiment(neso_clean, band, training)
    return trial.columns(experiment, oversampling(experiment, trial.variant), TRIAL_SCORES)


class LentEncoder(ExternalInput):
    """The encoder of the lake that the settings name, or None if they name none."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], State | None]:
        if (source := lake.settings[TransferSettings].source_lake) is None:
            return {}, None
        inside = ENCODER_STEP.path(lake, Part()).relative_to(lake.root)
        path = lake.root / Path(source).expanduser() / inside
        if (stamp := read_stamp(path)) is None:
            raise Absent(
                f"There is no encoder at {path}. Run that lake first, or change `source_lake` "
                "under [transfer] in settings.toml."
            )
        return {"the lent encoder": stamp.digest}, read_state(path)


@study_table("borrowed", "fine-tuned", "trained here", "untrained")
def transfer_scores(
    neso_clean: list[Stored],
    band: BandSettings,
    training: EncoderSettings,
    lent: Annotated[State | None, LentEncoder()],
    trial: Trial,
) -> Rows:
    """Scores of an encoder from elsewhere, as it is and fine-tuned, beside this lake's own."""
    from grid_pipeline.learning.tctss.experiments import transfer

    experiment = trial.experiment(neso_clean, band, training)
    return trial.columns(experiment, transfer(experiment, trial.variant, lent), TRIAL_SCORES)
