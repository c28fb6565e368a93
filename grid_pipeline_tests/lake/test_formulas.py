from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.lake.formulas import guard, unguard


@given(st.text("'=+-@a", max_size=5))
def test_a_guarded_name_starts_no_formula_and_is_read_back_as_it_was(name):
    assert not guard(name).startswith(("=", "+", "-", "@"))
    assert unguard(guard(name)) == name


def test_a_name_that_begins_with_an_apostrophe_keeps_it():
    assert unguard("'s-Hertogenbosch") == guard("'s-Hertogenbosch") == "'s-Hertogenbosch"
