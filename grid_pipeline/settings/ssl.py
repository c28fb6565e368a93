"""Settings of the PMU event classifier."""

from typing import Annotated, Literal

from pydantic import Field

from grid_pipeline.constants import LABELS
from grid_pipeline.settings import Section

NetworkMethod = Literal[
    "satssl", "fixmatch", "flexmatch", "doublematch", "mixmatch", "remixmatch", "supervised"
]
Method = Literal[NetworkMethod, "trees"]


class ClassSettings(Section, name="classes"):
    """The kinds of event that a label may name."""

    extra: tuple[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")], ...] = Field(
        (),
        max_length=20,
        description="Classes of your own, such as `islanding`, in lower case with underscores.",
    )
    min_examples: int = Field(
        5, ge=1, le=10_000, description="Labels of such a class before the classifier learns it."
    )

    @property
    def names(self) -> tuple[str, ...]:
        """The built-in classes, then the declared ones."""
        return tuple(dict.fromkeys((*LABELS, *self.extra)))


class SslSettings(Section, name="ssl"):
    """The network and its training, for the event classifier and the comparison of methods."""

    method: NetworkMethod = Field("satssl", description="How the event classifier is trained.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the event classifier.")
    steps: int = Field(600, ge=1, le=10_000_000, description="Training steps.")
    batch_size: int = Field(64, ge=4, le=4096, description="Labelled images in each step.")
    unlabelled_ratio: int = Field(
        1, ge=1, le=16, description="Unlabelled images for each labelled one in a step."
    )
    learning_rate: float = Field(0.03, gt=0, le=1, description="Learning rate at the first step.")
    weight_decay: float = Field(0.001, ge=0, le=0.1, description="Decay of the weights.")
    threshold: float = Field(
        0.9, gt=0, lt=1, description="Confidence at which SAT-SSL trusts a pseudo-label."
    )
    depth: Literal[10, 16, 22, 28, 34, 40] = Field(10, description="Layers of the Wide ResNet.")
    width: int = Field(1, ge=1, le=10, description="Widening factor of the Wide ResNet.")
    stem_stride: Literal[1, 2] = Field(
        1, description="2 halves each side of an image in the first layer, for short budgets."
    )


class ComparisonSettings(Section, name="ssl_comparison"):
    """The trials of `ssl_scores`, which compares methods on people's labels."""

    methods: tuple[Method, ...] = Field(
        ("satssl", "fixmatch", "supervised", "trees"), min_length=1, description="What to compare."
    )
    label_fractions: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        (0.02, 0.05, 0.5), min_length=1, description="Shares of the training labels to keep."
    )
    seeds: int = Field(5, ge=1, le=100, description="Splits, each shared by all methods.")
    published_seeds: int = Field(
        1,
        ge=0,
        le=100,
        description="Trials of SAT-SSL on the published 900 s images, at the largest share.",
    )
