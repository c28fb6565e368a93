import pytest

from grid_pipeline.errors import GridError
from grid_pipeline.settings.file import Settings, sections
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.settings.screen import TripSettings
from grid_pipeline.settings.tctss import WarningSettings


def settings(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return Settings(tmp_path / "settings.toml")


@pytest.mark.parametrize(
    ("preset", "limits", "period_s"),
    [
        ("ce", (49.8, 49.95, 50.05, 50.2), 900),
        ("nordic", (49.5, 49.9, 50.1, 50.5), 900),
        ("ie", (49.5, 49.8, 50.2, 50.5), 1800),
    ],
)
def test_a_preset_supplies_its_areas_limits_and_market_period(tmp_path, preset, limits, period_s):
    chosen = settings(tmp_path, f'[grid]\npreset = "{preset}"')
    band = chosen[BandSettings]
    assert (band.statutory_low_hz, band.low_hz, band.high_hz, band.statutory_high_hz) == limits
    assert chosen[GridSettings].market_period_s == period_s
    assert chosen[WarningSettings].market_period_s == period_s


def test_naming_the_default_preset_changes_nothing(tmp_path):
    chosen = settings(tmp_path, '[grid]\npreset = "gb"')
    assert all(chosen[section] == section() for section in sections().values())


def test_what_the_user_sets_wins_over_the_preset(tmp_path):
    text = '[band]\nlow_hz = 49.9\n[grid]\npreset = "ce"\ntime_zone = "Europe/Lisbon"'
    chosen = settings(tmp_path, text)
    assert (chosen[BandSettings].low_hz, chosen[BandSettings].high_hz) == (49.9, 50.05)
    assert chosen[GridSettings].time_zone == "Europe/Lisbon"
    assert chosen[TripSettings].min_size_hz == 0.025


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[grid]\npreset = "mars"', "grid.preset.*'nordic'"),
        ('[grid]\npreset = ["ce"]', "grid.preset"),
        ('[grid]\ntime_zone = "Europe"', "not a time zone"),
        ("[grid]\nresponse_mw_per_hz = -4000", "greater than 0"),
        ('band = 3\n[grid]\npreset = "ce"', "band"),
        ('[grid]\npreset = "ce"\n[band]\nlow_hz = 49.7', "and are 49.8, 49.7, 50, "),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(GridError, match=cause):
        settings(tmp_path, text)
