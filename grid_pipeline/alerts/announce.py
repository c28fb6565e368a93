"""Judging the lake by the rules, and sending what is new."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from grid_pipeline.alerts.alert import NOUNS, Alert, summary
from grid_pipeline.alerts.arrivals import Arrivals
from grid_pipeline.alerts.ledger import Change, Ledger, open_ledger
from grid_pipeline.alerts.outbox import addresses, backlog, deliver
from grid_pipeline.alerts.rules import TABLES, Rules
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.links import explorer_url
from grid_pipeline.lake.outputs import find_file, parts
from grid_pipeline.lake.plan import verdict
from grid_pipeline.lake.stored import File, read_rows
from grid_pipeline.settings.alerts import AlertSettings, Rule
from grid_pipeline.sources.staging.cache import unread_files
from grid_pipeline.steps.graph import graph, landed_months

NEWS = timedelta(hours=1)
Tables = dict[Rule, list[File]]
"""A month's files for each rule that is on, and whose table is up to date."""


@contextmanager
def never_failing() -> Iterator[None]:
    """The lake matters more than a message about it."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).warning("The alerts were put off: %r", error)


def announce(
    lake: Lake, months: Collection[str] | None = None, *, holds_past: bool = False
) -> list[str]:
    """Send what is new in some months or all. Returns a line for each address that is refusing.

    While more is being built, `holds_past` leaves past events for a later call to sum up.
    """
    if not addresses(lake):
        return []
    with never_failing():
        _judge(lake, months, holds_past)
    with never_failing():
        deliver(lake)
        return backlog(lake)
    return []


def _judge(lake: Lake, months: Collection[str] | None, holds_past: bool) -> None:
    if unread_files(lake, "neso") or unread_files(lake, "pmu"):
        return  # no table is current, and any site may have spoken
    arrivals = Arrivals(lake, datetime.now(UTC))
    news_since, newest_since = arrivals.now - NEWS, arrivals.newest - NEWS

    def is_past(alert: Alert) -> bool:
        return alert.end < news_since and (alert.is_over or alert.end < newest_since)

    with open_ledger(lake) as ledger:
        tables = _changed_tables(lake, ledger, months)
        rows = {rule: list(_rows(tables, rule)) for rule in TABLES}
        pairs = ledger.pairs(Rules(lake, arrivals).find(rows))
        if holds_past:
            pairs = [(alert, told) for alert, told in pairs if told or not is_past(alert)]
        changes = _follow(ledger, pairs)
        found = {(told or alert).id for alert, told in pairs}
        changes += ledger.withdraw(
            lambda told: told.id not in found and told.rule in tables.get(_month(told), {})
        )
        past = [change for change in changes if is_past(change.alert)]
        news = [change for change in changes if not is_past(change.alert)]
        _queue_past(lake, ledger, past)
        for change in news:
            ledger.queue(change.message)
        _judge_silence(lake, ledger, arrivals)


def _month(alert: Alert) -> str:
    return f"{alert.start:%Y-%m}"


def _follow(ledger: Ledger, pairs: list[tuple[Alert, Alert | None]]) -> list[Change]:
    changes = (ledger.revise(told, alert) if told else ledger.open(alert) for alert, told in pairs)
    return sorted(filter(None, changes), key=lambda change: change.alert.start)


def _changed_tables(
    lake: Lake, ledger: Ledger, months: Collection[str] | None
) -> dict[str, Tables]:
    """Those of the months that have changed since they were judged, or that have an open alert."""
    if months is not None and not months:
        return {}
    landed = landed_months(lake)
    opened = [told for told in ledger.alerts if told.rule in TABLES and not told.is_over]
    followed = {_month(told) for told in opened}
    followed |= {m for m in landed for told in opened if _month(told) <= m <= f"{told.end:%Y-%m}"}
    settings = lake.settings[AlertSettings].model_dump(exclude={"send_to"})
    changed = {}
    for month in sorted({*(months or landed), *followed}):
        tables = _tables(lake, month)
        if months and "statutory_excursion" in {*settings["rules"]} - tables.keys():
            tables.pop("disturbance", None)  # it may prove to be one, moments from now
        digests = {rule: [file.stamp.digest for file in files] for rule, files in tables.items()}
        digest = digest_of([settings, digests])
        if month in followed or digest != ledger.months.get(month):
            changed[month] = tables
        if months is None:
            ledger.months[month] = digest
    return changed


def _tables(lake: Lake, month: str) -> Tables:
    tables: Tables = {}
    for rule in lake.settings[AlertSettings].rules:
        if rule in TABLES:
            step = graph()[TABLES[rule]]
            states = {part: verdict(lake, step, part).state for part in parts(lake, step, month)}
            if "stale" not in states.values():
                current = [part for part, state in states.items() if state == "current"]
                tables[rule] = [file for p in current if (file := find_file(lake, step, p))]
    return tables


def _rows(tables: dict[str, Tables], rule: Rule) -> Iterator[dict]:
    for file in (file for month in tables.values() for file in month.get(rule, ())):
        if file.stamp.rows:
            yield from read_rows(file.path).to_pylist()


def _queue_past(lake: Lake, ledger: Ledger, changes: list[Change]) -> None:
    """A few statutory excursions keep their own messages, however much else there is."""
    most = lake.settings[AlertSettings].summary_over
    grave = [change for change in changes if change.alert.rule == "statutory_excursion"]
    if len(grave) <= most:
        _queue(lake, ledger, grave, "")
        changes = [change for change in changes if change not in grave]
    _queue(lake, ledger, changes, "/disturbances")


def _queue(lake: Lake, ledger: Ledger, changes: list[Change], page: str) -> None:
    if len(changes) <= lake.settings[AlertSettings].summary_over:
        for change in changes:
            ledger.queue(change.message)
        return
    for change in changes:  # or each recording that ends within its event would close later
        change.alert.is_over |= change.alert.rule in TABLES
    ranked = sorted(changes, key=lambda each: ([*NOUNS].index(each.alert.rule), -each.alert.rank))
    ledger.queue(summary([each.message for each in ranked], explorer_url(lake.root, page)))


def _judge_silence(lake: Lake, ledger: Ledger, arrivals: Arrivals) -> None:
    if "site_silent" in lake.settings[AlertSettings].rules:
        silences = arrivals.silences()
        sites = {alert.subject for alert in silences}
        ended = ledger.withdraw(lambda t: t.rule == "site_silent" and t.subject not in sites)
        _queue(lake, ledger, ended, "/")
        _queue(lake, ledger, _follow(ledger, ledger.pairs(silences)), "/")
