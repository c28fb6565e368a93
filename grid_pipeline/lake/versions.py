"""Every model that has been trained, and which is in use. They are kept with the originals."""

from dataclasses import dataclass, replace
from pathlib import Path

from grid_pipeline.arrays import State
from grid_pipeline.errors import GridError
from grid_pipeline.lake.files import Stamp, read_stamp, read_state, write_state
from grid_pipeline.lake.layout import Lake, move, read_json

SETTLED_DAYS = 28
"""A model with fewer days of data behind it is provisional, and follows its data."""
PROVISIONAL_VERSIONS = 20
"""How many of those are kept. A young lake that is fed by the minute trains one each minute."""


@dataclass(frozen=True)
class Choice:
    """The pointer to the version in use, with the recipe under which it is in use."""

    stamp: Stamp
    is_restored: bool = False
    is_migrated: bool = False
    """Its recipe is from another lake format, and cannot be compared with ours."""

    @property
    def is_settled(self) -> bool:
        return self.is_restored or self.stamp.recording.days >= SETTLED_DAYS


def folder(lake: Lake, name: str) -> Path:
    return lake.landing / "models" / name


def versions(lake: Lake, name: str) -> list[Stamp]:
    """Oldest first."""
    stamps = map(read_stamp, folder(lake, name).glob("*.parquet"))
    return sorted(filter(None, stamps), key=lambda stamp: stamp.notes["made"])


def choice(lake: Lake, name: str) -> Choice | None:
    if fields := read_json(folder(lake, name) / "in_use.json"):
        return Choice(Stamp.from_json(fields.pop("stamp")), **fields)
    return None


def choose(lake: Lake, name: str, chosen: Choice | None) -> None:
    path = folder(lake, name) / "in_use.json"
    if chosen is None:
        path.unlink(missing_ok=True)
    else:
        lake.write_json(path, vars(chosen) | {"stamp": chosen.stamp.to_json().decode()})


def publish(lake: Lake, name: str, chosen: Choice) -> None:
    """Put a version in use, and a copy of it where the steps read it."""
    version = folder(lake, name) / f"{chosen.stamp.digest}.parquet"
    if read_stamp(version) is None:
        raise GridError(
            f"{version} is missing or damaged. Restore it from a backup, or delete in_use.json "
            "beside it to train a new model."
        )
    choose(lake, name, replace(chosen, is_migrated=False))
    with lake.writing(lake.models / f"{name}.parquet") as file:
        write_state(file, read_state(version), chosen.stamp)


def add_version(lake: Lake, name: str, state: State, stamp: Stamp) -> None:
    """Keep a newly trained model, and put it in use."""
    new = folder(lake, name) / "newest.part"
    with lake.writing(new) as file:
        stamp = write_state(file, state, stamp)
    move(new, new.with_name(f"{stamp.digest}.parquet"))
    publish(lake, name, Choice(stamp))
    provisional = [each for each in versions(lake, name) if not Choice(each).is_settled]
    for old in provisional[:-PROVISIONAL_VERSIONS]:
        if old.digest != stamp.digest and old.recipe.features:  # those of format 1 all stay
            new.with_name(f"{old.digest}.parquet").unlink()
