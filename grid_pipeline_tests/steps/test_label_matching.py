import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.steps.label_matching import labels_for

ONSETS = np.array([100, 300], "datetime64[s]").astype("datetime64[us]")


def resolved(*rows):
    """Rows of (second, label, note, mw), earliest given first, to the same for each moment."""
    table = pa.table(
        dict(zip(("time", "label", "note", "mw"), zip(*rows, strict=True), strict=True))
    )
    times = pa.array(np.array(table["time"]) * 10**6, pa.timestamp("us", "UTC"))
    table = table.set_column(0, "time", times).append_column("given", [range(len(rows))])
    found = labels_for(table.sort_by("time"), ONSETS).drop_columns("is_event").to_pylist()
    return [(row.pop("start_time").timestamp(), *row.values()) for row in found]


@given(st.lists(st.tuples(st.integers(40, 160), st.sampled_from(["a", "b", "none"])), min_size=1))
def test_the_latest_label_wins_however_near_the_others_are(rows):
    last = rows[-1][1]
    expected = [] if last == "none" else [(100, last, None, None)]
    assert resolved(*((*row, None, None) for row in rows)) == expected


def test_a_note_outlasts_a_new_label_and_a_label_outlasts_a_new_note():
    rows = (100, "a", "a trip", 900.0), (105, "b", None, None), (120, None, None, 950.0)
    assert resolved(*rows) == [(100, "b", "a trip", 950.0)]


def test_labels_with_no_event_stay_at_their_own_times():
    rows = (501, "a", None, None), (500, "b", None, None), (540, "c", None, None)
    assert resolved(*rows) == [(500, "b", None, None), (540, "c", None, None)]


def test_a_note_and_mw_can_be_withdrawn():
    rows = (100, "a", "a trip", 900.0), (105, None, "none", 0.0)
    assert resolved(*rows) == [(100, "a", None, None)]
