"""The TC-TSS encoder, the classifiers on top of it, and early warning."""

from pydantic import Field

from grid_pipeline.settings import Section


class EncoderSettings(Section, name="encoder"):
    """Contrastive training of the TC-TSS encoder. A strength of 0 turns an augmentation off."""

    epochs: int = Field(10, ge=1, le=1000, description="Passes over the training windows.")
    epoch_windows: int = Field(
        4096, ge=1024, description="The most windows in a pass, drawn afresh from all for each."
    )
    batch_size: int = Field(128, ge=2, le=4096, description="Windows in a step, two views each.")
    learning_rate: float = Field(0.001, gt=0, le=1, description="Adam's step size.")
    temperature: float = Field(0.5, ge=0.05, le=10, description="Temperature of NT-Xent.")
    noise_hz: float = Field(0.001, ge=0, le=1, description="SD of the added Gaussian noise.")
    scaling: float = Field(0.1, ge=0, le=1, description="Largest relative change of amplitude.")
    permutation: int = Field(1, ge=0, le=200, description="Places that a 3 s segment may move.")
    shift: float = Field(0.1, ge=0, le=0.5, description="Largest time shift, as a window's share.")
    warp: float = Field(0.0, ge=0, le=1, description="Largest relative change of time's speed.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the weights, order and views.")


class SampleSettings(Section, name="window_sample"):
    """The windows that the encoder and the classifiers learn from."""

    max_windows: int = Field(
        270_000, ge=100, le=1_000_000, description="More than this are thinned evenly in time."
    )


class SplitSettings(Section, name="splits"):
    """The splits that score the classifiers."""

    test_share: float = Field(0.2, ge=0.05, le=0.5, description="Test part of the holdout split.")
    folds: int = Field(5, ge=2, le=20, description="Folds of the stratified cross-validation.")
    time_folds: int = Field(
        3, ge=1, le=20, description="Spans that the later half is cut into, each tested in turn."
    )
    gap_s: int = Field(
        3600, ge=0, le=604_800, description="Time left out between training and test, by time."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the splits and the classifiers.")


class WarningSettings(Section, name="early_warning"):
    """The forecast of leaving the band."""

    market_period_s: int = Field(
        1800, ge=600, le=3600, description="The settlement period, at whose ends generation steps."
    )
    alarm_share: float = Field(
        0.01, gt=0, le=0.5, description="The share of training moments that raise an alarm."
    )
    days: int = Field(28, ge=1, le=92, description="The latest days of data that are learned from.")


class TransferSettings(Section, name="transfer"):
    """The study of an encoder that was trained elsewhere."""

    source_lake: str | None = Field(
        None, description="The lake that lends its encoder. Unset: a simulated series."
    )
