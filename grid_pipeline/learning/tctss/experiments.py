"""The experiments that the TC-TSS paper reports, and those that it leaves for later.

Each yields rows of scores. `level` is the value of whatever a row varies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.preprocessing import scale

from grid_pipeline.arrays import Bools, Floats, Ints, State
from grid_pipeline.errors import Absent
from grid_pipeline.learning.classifiers import fit_classifiers, predict
from grid_pipeline.learning.evaluation import (
    Row,
    Windows,
    lacking,
    over_folds,
    score_features,
    score_rule,
    scored,
    tagged,
)
from grid_pipeline.learning.metrics import calibration
from grid_pipeline.learning.splits import Fold, shuffled_classes, stratified_cv
from grid_pipeline.learning.tctss.encoder import embed, untrained_encoder
from grid_pipeline.learning.tctss.train import train_encoder
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import EncoderSettings, SplitSettings
from grid_pipeline.signals.summaries.excursions import is_outside, sliding_windows
from grid_pipeline.sources.simulator.national import simulate_gb

SHIFT_STEP_S = 5
CALIBRATION_FOLDS = 3
MIN_MAPPED = 20


@dataclass(frozen=True)
class Experiment:
    """A 1 Hz series and the settings of one trial. The encoder sees only the earlier half."""

    frequency_hz: Floats
    band: BandSettings
    training: EncoderSettings
    splits: SplitSettings
    length_s: int = 60

    def cut(self, starts_s: Ints) -> Windows:
        """The complete windows among those that start at these samples."""
        values = sliding_windows(self.frequency_hz, length=self.length_s, stride=1)[starts_s]
        is_complete = np.isfinite(values).all(axis=1)
        labels = is_outside(values[is_complete], self.band.low_hz, self.band.high_hz).any(axis=1)
        deviations_hz = (values[is_complete] - self.band.nominal_hz).astype(np.float32)
        return Windows(deviations_hz, np.asarray(labels), starts_s[is_complete])

    @cached_property
    def windows(self) -> Windows:
        return self.cut(np.arange(0, len(self.frequency_hz) - self.length_s + 1, self.length_s))

    @cached_property
    def timed(self) -> list[Fold]:
        folds = self.windows.time_folds(self.splits)
        if len(folds[0].train) < 2:
            raise Absent("The study needs several hours of 1 Hz data. Add more.")
        return folds

    @property
    def folds(self) -> list[Fold]:
        return stratified_cv(self.windows.labels, self.splits) + self.timed

    @cached_property
    def encoder(self) -> State:
        return self.train()

    def train(self, initial: State | None = None) -> State:
        early = self.windows.deviations_hz[self.timed[0].train]
        return train_encoder(early, self.training, initial=initial)

    def features(self, kind: str, windows: Windows | None = None) -> Floats:
        deviations_hz = (windows or self.windows).deviations_hz
        if kind == "raw":
            return deviations_hz
        state = self.encoder if kind == "tctss" else untrained_encoder(self.training.seed)
        return embed(state, deviations_hz)

    def score(
        self,
        kind: str,
        folds: list[Fold] | None = None,
        *,
        windows: Windows | None = None,
        state: State | None = None,
    ) -> list[Row]:
        """Score one kind of features, or the embeddings from another encoder's `state`."""
        windows = windows or self.windows
        rows = score_features(
            embed(state, windows.deviations_hz) if state else self.features(kind, windows),
            folds or self.folds,
            labels=windows.labels,
            excess=windows.excess_hz(self.band),
            seed=self.splits.seed,
            is_raw=kind == "raw",
        )
        return tagged(rows, features=kind)

    def fit(self, features: Floats, rows: Ints) -> State:
        labels, excess = self.windows.labels[rows], self.windows.excess_hz(self.band)[rows]
        is_raw = features is self.windows.deviations_hz
        return fit_classifiers(features[rows], labels, excess, seed=self.splits.seed, is_raw=is_raw)


def label_budget(experiment: Experiment, kind: str, shares: tuple[float, ...]) -> Iterator[Row]:
    """Keep a share of each class's training labels, and at least one. Smaller sets nest."""
    labels = experiment.windows.labels
    for share in shares:
        folds = []
        for fold in experiment.folds:
            classes = shuffled_classes(labels[fold.train], experiment.splits.seed)
            kept = np.concatenate([rows[: max(1, round(share * len(rows)))] for rows in classes])
            folds.append(fold._replace(train=fold.train[np.sort(kept)]))
        yield from tagged(experiment.score(kind, folds), level=share)


def robustness(experiment: Experiment, fault: str, levels: tuple[float, ...]) -> list[Row]:
    """Fit on clean windows, then test on faulty ones against the clean windows' labels."""
    clean, labels = experiment.windows, experiment.windows.labels
    random = np.random.default_rng(experiment.splits.seed)
    faulty = [
        replace(clean, deviations_hz=FAULTS[fault](clean.deviations_hz, level, random))
        for level in levels
    ]

    def score(fold: Fold, features: Floats, tests: list[Floats]) -> list[Row]:
        model = experiment.fit(features, fold.train)
        return [
            row | {"level": level}
            for level, test in zip(levels, tests, strict=True)
            for row in scored(fold, labels, predict(model, test[fold.test]))
        ]

    rows = []
    for kind in ("raw", "untrained", "tctss"):
        tests = [experiment.features(kind, windows) for windows in faulty]
        score_kind = partial(score, features=experiment.features(kind), tests=tests)
        rows += tagged(over_folds(score_kind, experiment.folds, labels), features=kind)
    for level, windows in zip(levels, faulty, strict=True):
        ruled = score_rule(labels, windows.excess_hz(experiment.band), experiment.folds)
        rows += tagged(ruled, features="rule", level=level)
    return rows


def add_noise(windows: Floats, noise_hz: float, random: np.random.Generator) -> Floats:
    return windows + noise_hz * random.standard_normal(windows.shape, np.float32)


def lose_samples(windows: Floats, share: float, random: np.random.Generator) -> Floats:
    """Drop samples at random, and draw straight lines across the holes."""
    positions = np.arange(windows.shape[1])
    is_kept = random.random(windows.shape) >= share
    is_kept[~is_kept.any(axis=1), 0] = True
    pairs = zip(windows, is_kept, strict=True)
    return np.array([np.interp(positions, positions[k], row[k]) for row, k in pairs], np.float32)


FAULTS = {"noise": add_noise, "missing": lose_samples}


def calibrated(experiment: Experiment) -> list[Row]:
    """Scores taken as probabilities, and after Platt scaling on held-out training windows."""
    features, labels = experiment.features("tctss"), experiment.windows.labels
    inner_splits = experiment.splits.model_copy(update={"folds": CALIBRATION_FOLDS})

    def score(fold: Fold) -> list[Row]:
        scores = predict(experiment.fit(features, fold.train), features[fold.test])
        variants = {"as fitted": scores}
        inner = stratified_cv(labels[fold.train], inner_splits)
        if not any(lacking(labels[fold.train[each.train]], "") for each in inner):
            held_out = [
                predict(experiment.fit(features, fold.train[e.train]), features[fold.train[e.test]])
                for e in inner
            ]
            truth = np.concatenate([labels[fold.train[each.test]] for each in inner])
            variants["Platt scaling"] = {
                name: platt(np.concatenate([part[name] for part in held_out]), truth, values)
                for name, values in scores.items()
            }
        return [
            row | {"variant": variant} | calibration(labels[fold.test], values[row["classifier"]])
            for variant, values in variants.items()
            for row in scored(fold, labels, values)
        ]

    return tagged(over_folds(score, experiment.folds, labels), features="tctss")


def platt(held_out: Floats, labels: Bools, scores: Floats) -> Floats:
    def log_odds(values: Floats) -> Floats:
        return logit(np.clip(values, 1e-9, 1 - 1e-9))[:, None]

    return (
        LogisticRegression().fit(log_odds(held_out), labels).predict_proba(log_odds(scores))[:, 1]
    )


def oversampling(experiment: Experiment, method: str) -> Iterator[Row]:
    """Add disturbed windows to the training part: none, copies, or real windows cut a little later.

    The last keeps time order within each window. Only by-time folds are scored, since an added
    window overlaps its neighbours, which a shuffled split would put in the test part.
    """
    original = experiment.windows
    offsets_s = np.arange(SHIFT_STEP_S, experiment.length_s, SHIFT_STEP_S)
    shifts_s = {"none": offsets_s[:0], "copies": 0 * offsets_s, "shifted": offsets_s}[method]
    starts_s = (original.starts_s[original.labels, None] + shifts_s).ravel()
    added = experiment.cut(starts_s[starts_s <= original.starts_s[-1]])
    both = experiment.cut(np.r_[original.starts_s, added.starts_s[added.labels]])
    extra = np.arange(len(original.labels), len(both.labels))
    folds = []
    for fold in experiment.timed:
        is_early = both.starts_s[extra] <= original.starts_s[fold.train].max()
        folds.append(fold._replace(train=np.r_[fold.train, extra[is_early]]))
    for kind in ("raw", "tctss"):
        yield from experiment.score(kind, folds, windows=both)


def transfer(experiment: Experiment, variant: str, lent: State | None) -> list[Row]:
    """Score a borrowed encoder. If none is lent, one is trained on as long a simulated series."""
    if variant == "trained here":
        return experiment.score("tctss")
    if variant == "untrained":
        return tagged(experiment.score("untrained"), features="tctss")
    if lent is None:
        simulated_hz = simulate_gb(len(experiment.frequency_hz), seed=experiment.training.seed)
        lent = replace(experiment, frequency_hz=simulated_hz, band=BandSettings()).encoder
    return experiment.score(
        "tctss", state=lent if variant == "borrowed" else experiment.train(lent)
    )


def embedding_map(experiment: Experiment, method: str, normal_count: int) -> list[Row]:
    """Place the test half's disturbances, and some of its other windows, in three dimensions."""
    windows, seed = experiment.windows, experiment.splits.seed
    tested = np.concatenate([fold.test for fold in experiment.timed])
    disturbed, normal = shuffled_classes(windows.labels[tested], seed)
    rows = tested[np.r_[disturbed, normal[:normal_count]]]
    if len(rows) < MIN_MAPPED:
        raise Absent("There are too few windows to map. Add more 1 Hz data.")
    if method == "umap":
        from umap import UMAP  # its import compiles code for several seconds

        reducer = UMAP(n_components=3, random_state=seed, n_jobs=1, compatibility_layout=True)
    else:
        reducer = TSNE(3, perplexity=min(30, len(rows) / 3), random_state=seed)
    positions = reducer.fit_transform(scale(experiment.features("tctss")[rows].astype(float)))
    levels_hz = windows.deviations_hz.mean(axis=1).tolist()
    return [
        {"is_disturbance": windows.labels[row], "level_hz": levels_hz[row], "position": position}
        for row, position in zip(rows, positions, strict=True)
    ]
