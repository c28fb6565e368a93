import numpy as np
import pytest

from grid_pipeline import open_lake
from grid_pipeline.errors import GridError
from grid_pipeline.queries.similar import find_similar
from grid_pipeline_tests.support import read


def test_an_excursion_is_matched_to_earlier_events_by_cosine_across_months(demo_lake):
    events = read(demo_lake, "neso_events")
    last = events[events.direction == "low"].iloc[-1]
    found = find_similar(demo_lake, last.extreme_time.isoformat(), count=99)
    assert found.asked.start == last.start_time.to_datetime64()
    assert all(match.start < found.asked.start for match in found.matches)
    assert {match.part.month for match in found.matches} == {"2024-01", "2024-02"}
    assert found.matches[0].kind.startswith("low")

    windows = read(demo_lake, "neso_embeddings").set_index("start_time").embedding
    windows.index = windows.index.tz_localize(None)
    asked, *others = (
        windows[e.focus.astype("datetime64[m]")] for e in (found.asked, *found.matches)
    )
    cosines = [asked @ other / np.linalg.norm(asked) / np.linalg.norm(other) for other in others]
    assert [match.similarity for match in found.matches] == pytest.approx(sorted(cosines)[::-1])


@pytest.mark.parametrize("label", ["impulse", "transient", "rise_fall"])
def test_a_pmu_event_is_matched_to_other_disturbances_of_its_class(demo_lake, label):
    event = read(demo_lake, "pmu_event_classes").query("label == @label").iloc[-1]
    found = find_similar(demo_lake, event.start_time.isoformat(), site=event.site, count=3)
    assert [row["kind"] for row in found.rows()] == [label] * 4
    starts = np.sort([match.start for match in (found.asked, *found.matches)])
    assert np.diff(starts).min() > np.timedelta64(60, "s")


def test_the_first_event_has_matches_only_if_later_ones_count(demo_lake):
    first = read(demo_lake, "pmu_events").sort_values("start_time").iloc[0]
    time = first.start_time.tz_convert("Europe/Helsinki").isoformat()
    assert find_similar(demo_lake, time, site=first.site).matches == []
    found = find_similar(demo_lake, time, site=first.site, count=4, include_later=True)
    assert len(found.matches) == 4
    panels = found.figure(demo_lake).axes
    for event, axes in zip((found.asked, *found.matches), panels, strict=True):
        seconds, change_mhz = axes.lines[-2].get_data()
        span = (
            event.start + np.timedelta64(round(1e6 * s), "us")
            for s in (seconds[0], seconds[-1] + 0.05)
        )
        hz = open_lake(demo_lake.root).samples(event.part.site, *span).frequency_hz
        assert change_mhz == pytest.approx(1000 * (hz - hz[seconds < 0].median()), nan_ok=True)


@pytest.mark.parametrize(
    ("time", "message"),
    [("01/02/2024", "is not a time"), ("2021-01-01", "no embedded window")],
)
def test_a_time_that_cannot_be_used_says_why(lake, time, message):
    with pytest.raises(GridError, match=message):
        find_similar(lake, time)
