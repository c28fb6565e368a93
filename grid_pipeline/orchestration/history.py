"""Writing Dagster's history quickly."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import sqlalchemy
from alembic.config import Config
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log import SqliteEventLogStorage

BUSY_TIMEOUT_S = 60
_load_migrations = ScriptDirectory.from_config
_migrations: dict[str | None, ScriptDirectory] = {}


def _migrations_of(config: Config) -> ScriptDirectory:
    """Each run has a database, for which Dagster would import all its migrations twice."""
    folder = config.get_main_option("script_location")
    if folder not in _migrations:
        _migrations[folder] = _load_migrations(config)
    return _migrations[folder]


def _remembering_migrations() -> AbstractContextManager[object]:
    return patch.object(ScriptDirectory, "from_config", _migrations_of)


def open_instance(home: Path) -> dg.DagsterInstance:
    with _remembering_migrations():
        return dg.DagsterInstance.from_config(str(home))


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    """Reuse the connections to a SQLite event log.

    Dagster opens, syncs and closes a database for every event, which is half of a short run.
    """
    storage = instance.event_log_storage
    if not isinstance(storage, SqliteEventLogStorage):
        yield
        return
    connect_once = storage._connect
    with ExitStack() as stack:

        @cache
        def engine(shard: str) -> sqlalchemy.Engine:
            with _remembering_migrations(), connect_once(shard):  # which creates its tables
                address = storage.conn_string_for_shard(shard)
            made = sqlalchemy.create_engine(address, connect_args={"timeout": BUSY_TIMEOUT_S})
            # A power cut may then lose the last events, which are only a log.
            sqlalchemy.event.listen(made, "connect", lambda c, _: c.execute("PRAGMA synchronous=1"))
            stack.callback(made.dispose)
            return made

        vars(storage)["_connect"] = lambda shard: engine(shard).begin()
        stack.callback(vars(storage).pop, "_connect")
        yield
