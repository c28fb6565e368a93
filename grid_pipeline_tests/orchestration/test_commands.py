"""The command line, as users call it."""

import io
import re
import shutil

import dagster as dg
import pandas as pd
import pytest
from click.testing import CliRunner

from grid_pipeline import open_lake
from grid_pipeline.cli import main
from grid_pipeline.lake.layout import Lake
from grid_pipeline.steps.graph import default_steps
from grid_pipeline_tests.pages import number_in, table_after
from grid_pipeline_tests.support import add, cli, make, read, wander, write_series, written


def here(root, *arguments):
    """A command that launches nothing, run in this process."""
    return CliRunner().invoke(main, [*map(str, arguments), "--lake", str(root)])


def query(root, sql):
    result = here(root, "sql", sql, "--csv")
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout))


def test_the_real_week_runs_from_its_file_to_the_report(lake, real_data):
    assert cli(lake.root, "add", "neso", real_data / "neso/fnew-2026-6.zip").returncode == 0
    result = cli(lake.root, "run")
    assert result.returncode == 0, result.stderr
    assert "23.3% coverage" in result.stderr
    assert "no PMU data" in result.stdout
    counts = query(
        lake.root, "SELECT count(*), min(frequency_hz), max(frequency_hz) FROM neso_clean"
    )
    assert counts.iloc[0].tolist() == [604_800, 49.657, 50.234]
    scores = read(lake, "classifier_scores")
    means = scores.groupby(["features", "split", "classifier"]).roc_auc.mean()
    assert len(means) == 3 * (3 * 4 + 1) and means.notna().all()
    assert (means["tctss", "stratified_cv"] >= 0.995).all()
    assert (scores[scores.features == "rule"].f1.dropna() == 1).all()
    tested = scores[scores.split == "stratified_cv"].groupby(["features", "classifier"])
    assert set(tested.test_disturbances.sum()) == {101}
    monthly = read(lake, "neso_scores")
    assert len(monthly) == 10_080
    assert ((monthly.forest > 0.5) == monthly.is_disturbance).mean() > 0.999
    page = (lake.reports / "classifier_report.html").read_text()
    shown = table_after("Split by time", page).loc["TC-TSS"].set_index("Classifier")["ROC-AUC"]
    for classifier, text in shown.items():
        expected = means["tctss", "by_time", classifier.lower()]
        assert number_in(text) == pytest.approx(expected, abs=6e-5)
    assert len(shown) == 4 and "National Energy SO" in page


def test_the_demo_builds_every_asset_through_dagster_and_says_it_is_simulated(demo_lake):
    with dg.DagsterInstance.from_config(str(demo_lake.root / "dagster")) as instance:
        assert all(run.is_success for run in instance.get_runs())
        built = {key.to_user_string() for key in instance.get_asset_keys()}
    assert built >= {step.name for step in default_steps()}
    lines = here(demo_lake.root, "status").stdout.splitlines()[1:]
    assert [line for line in lines if " current" not in line] == []
    for page in demo_lake.reports.rglob("*.html"):
        assert "Simulated data" in page.read_text()


def test_a_moved_lake_with_no_history_recomputes_nothing(demo_lake, tmp_path):
    skip = shutil.ignore_patterns("dagster")
    moved = shutil.copytree(
        demo_lake.root, tmp_path / "it's [moved]", ignore=skip, copy_function=shutil.copy
    )
    before = written(Lake(moved))
    assert cli(moved, "run").returncode == 0
    changed = {name for name, _ in written(Lake(moved)).items() - before.items()}
    assert changed == {"reports/review_page.html", "reports/index.html"}  # it names its lake
    assert query(moved, "SELECT count(*) AS n FROM neso_clean").n[0] == len(
        read(demo_lake, "neso_clean")
    )


def test_simulated_and_real_data_are_kept_apart(demo_lake, lake, tmp_path):
    path = write_series(tmp_path / "a.csv", "2023-01-10", wander(100))
    assert "simulated" in here(demo_lake.root, "add", "neso", path).stderr
    assert "real data" in here(lake.root, "demo").stderr


def test_an_empty_lake_is_green_says_what_to_do_and_has_empty_views(lake):
    result = cli(lake.root, "run")
    assert (result.returncode, "grid-pipeline add" in result.stdout) == (0, True)
    assert query(lake.root, "SELECT time, month FROM pmu_clean").empty
    result = cli(lake.root, "run", "--select", "classifier_report")
    assert (result.returncode, "grid-pipeline add neso" in result.stderr) == (1, True)


def test_the_status_of_a_month_with_no_file_says_so(demo_lake):
    lines = here(demo_lake.root, "status", "2030-01").stdout.splitlines()
    assert len(lines) == 2 and "Nothing is landed for 2030-01" in lines[1]


def test_the_status_of_one_month_does_not_deny_a_source_that_other_months_have(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", wander(100)))
    add(lake, "pmu", write_series(tmp_path / "b.csv", "2023-02-10", wander(100), "100ms"))
    make(lake, "landed_files")
    assert "no PMU data for the months asked for" in here(lake.root, "status", "2023-01").stdout


def test_a_few_minutes_of_each_source_run_green(lake, real_data):
    add(
        lake, "neso", real_data / "neso/f-2019-8.zip", real_data / "neso/spellings/fnew-2023-10.csv"
    )
    add(lake, "pmu", real_data / "pmu/fingrid_trip.csv", timezone="Europe/Helsinki")
    lake.change_setting("ssl", "steps", 10)
    result = cli(lake.root, "run")
    assert result.returncode == 0, result.stderr
    assert "48.787" in (lake.reports / "monthly_report/2019-08.html").read_text()


def test_a_bad_month_fails_alone_with_one_message_and_one_post(lake, portal, tmp_path):
    add(lake, "neso", write_series(tmp_path / "good.csv", "2023-02-10", wander(100)))
    (lake.landing / "neso/fnew-2023-1.csv").write_text("<html>Sorry</html>")
    result = cli(lake.root, "run", "--select", "neso_events")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert result.stderr.count("Error: fnew-2023-1.csv, line 1: it is a web page") == 1
    assert set(read(lake, "neso_clean").month) == {"2023-02"}
    assert [post["event"] for post in portal.posts] == ["run_failed"]
    assert "failed: fnew-2023-1.csv" in here(lake.root, "status").stdout


def test_named_months_are_downloaded_and_a_statutory_excursion_is_posted_once(
    lake, portal, real_data
):
    portal.publish("f-2019-8.zip", (real_data / "neso/f-2019-8.zip").read_bytes())
    result = cli(lake.root, "run", "2019-08:2019-09", "--select", "neso_events")
    assert (result.returncode, "not published 2019-09" in result.stderr) == (1, True)
    assert cli(lake.root, "run", "2019-08", "--select", "neso_events").returncode == 0
    assert len(portal.downloads) == 1
    posts = [post for post in portal.posts if post["event"] == "statutory_excursion"]
    assert [post["extreme_hz"] for post in posts] == [48.787]


def test_add_lands_the_good_files_and_names_the_bad(lake, tmp_path):
    (tmp_path / "empty.csv").touch()
    good = write_series(tmp_path / "good.csv", "2023-02-10", wander(100))
    result = here(lake.root, "add", "neso", tmp_path / "empty.csv", good)
    assert (result.exit_code, result.stderr) == (1, "Error: empty.csv: it is empty.\n")
    assert "stale: not built yet" in here(lake.root, "status").stdout
    assert here(lake.root, "remove", "good.csv").exit_code == 0
    assert "stale" not in here(lake.root, "status").stdout


def test_exported_text_is_never_a_formula_and_numbers_stay_numbers(lake):
    result = here(lake.root, "sql", "SELECT '=1+1' AS a, -2 AS b, 'x,\"y' AS a", "--csv")
    pivot = here(lake.root, "sql", "PIVOT (SELECT '@site' AS s) ON s USING count(*)", "--csv")
    assert pivot.stdout.splitlines() == ["'@site", "1"]
    assert result.stdout.splitlines()[1] == '\'=1+1,-2,"x,""y"'


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "2025-13"], "names no months"),
        (["run", "--select", "neso_klean"], "no asset neso_klean"),
        (["sql", "FROM nowhere"], "nowhere"),
        (["remove", "ghost.csv"], "not landed"),
        (["study", "alchemy"], "no study alchemy"),
        (["restore", "abc"], "0 versions"),
    ],
)
def test_a_mistake_gets_one_message(lake, arguments, cause):
    result = here(lake.root, *arguments)
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_retraining_and_restoring_leave_the_scores_stale_then_current(demo_lake, tmp_path):
    lake = Lake(shutil.copytree(demo_lake.root, tmp_path / "copy"))
    first = next(line for line in here(lake.root, "models").stdout.splitlines() if "tctss" in line)
    result = cli(lake.root, "retrain", "tctss_encoder", "--force")
    assert "tctss_encoder: replaced" in result.stdout, result.stderr
    assert "stale: tctss_encoder changed" in here(lake.root, "status").stdout
    assert here(lake.root, "restore", first.split()[1]).exit_code == 0
    states = open_lake(lake.root).status()
    assert set(states.asset[states.state == "stale"]) == {"review_page", "index"}  # as it was moved


def test_a_pmu_file_that_cannot_be_read_fails_a_selected_run(lake, tmp_path):
    add(lake, "pmu", write_series(tmp_path / "good.csv", "2023-02-10", wander(100), "100ms"))
    (lake.landing / "pmu/bad.csv").write_text("nonsense")
    result = cli(lake.root, "run", "2023-02", "--select", "pmu_clean")
    assert (result.returncode, "bad.csv, line 1" in result.stderr) == (1, True)
    assert len(read(lake, "pmu_clean")) == 100


def test_retrain_and_models_cover_every_model_and_say_what_is_skipped(quick, simulated):
    add(quick, "neso", *simulated("2023-01-10", hours=10))
    make(quick, "warning_model")
    result = cli(quick.root, "retrain", "warning_model", "classifier_scores", "--force")
    assert re.search(r"warning_model: replaced: .* scores 0\.9\d+ and the old 0\.9", result.stdout)
    assert "classifier_scores: skipped: it is not a model" in result.stdout
    assert here(quick.root, "models").stdout.count("warning_model") == 2
    result = cli(quick.root, "retrain")
    assert result.returncode == 0 and "satssl_model: skipped: The lake has no PMU" in result.stdout
