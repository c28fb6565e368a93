"""Reading a lake's settings.toml."""

import importlib
import pkgutil
import tomllib
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from grid_pipeline import settings
from grid_pipeline.errors import BadSettings
from grid_pipeline.settings import Section
from grid_pipeline.settings.grid import GridSettings


@cache
def sections() -> dict[str, type[Section]]:
    for module in pkgutil.iter_modules(settings.__path__):
        importlib.import_module(f"{settings.__name__}.{module.name}")
    return {section.section_name: section for section in Section.__subclasses__()}


class Settings:
    """The settings in force: the defaults, then the grid's preset, then one TOML file."""

    def __init__(self, path: Path) -> None:
        try:
            tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        except ValueError as error:
            raise BadSettings(f"{path} is not valid TOML: {error}.") from None
        self._chosen: dict[str, Section] = {}
        if "grid" in tables:
            self._chosen["grid"] = _validate(path, "grid", tables.pop("grid"))
            for name, defaults in self[GridSettings].defaults().items():
                if isinstance(given := tables.get(name, {}), dict):
                    tables[name] = defaults | given
        for name, values in tables.items():
            self._chosen[name] = _validate(path, name, values)

    def __getitem__[S: Section](self, section: type[S]) -> S:
        chosen = self._chosen.get(section.section_name)
        return chosen if isinstance(chosen, section) else section()


def _validate(path: Path, name: str, values: object) -> Section:
    if name not in sections():
        known = ", ".join(sorted(sections()))
        raise BadSettings(f"{path}: there is no section [{name}]. The sections are {known}.")
    try:
        return sections()[name].model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        setting = ".".join(map(str, (name, *fault["loc"])))
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            reason = f"no such setting. Use {', '.join(sections()[name].model_fields)}"
        raise BadSettings(f"{path}: {setting}: {reason}.") from None
