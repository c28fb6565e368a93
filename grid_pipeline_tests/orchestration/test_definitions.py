import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from grid_pipeline.definitions import defs

ROOT = Path(__file__).parents[2]


def test_loading_imports_nothing_heavy_and_touches_no_lake(tmp_path):
    script = (
        "import sys; from grid_pipeline.definitions import defs; defs.get_repository_def(); "
        "print(*{'torch', 'matplotlib', 'sklearn', 'scipy'} & sys.modules.keys())"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.stdout.strip(), result.stderr, list(tmp_path.iterdir())) == ("", "", [])


def test_the_main_path_runs_from_the_download_to_the_report():
    graph = defs.resolve_asset_graph()
    parents = {
        node.key.to_user_string(): {key.to_user_string() for key in node.parent_keys}
        for node in graph.asset_nodes
    }
    for path in (
        "neso_download neso_raw neso_clean neso_windows tctss_encoder neso_embeddings classifiers",
        "classifier_scores classifier_report",
        "pmu_raw pmu_clean pmu_events pmu_images satssl_model",
        "pmu_clean pmu_spectra pmu_screen",
    ):
        names = path.split()
        assert all(before in parents[after] for before, after in pairwise(names))
    assert all(node.description and node.group_name != "default" for node in graph.asset_nodes)


def test_no_job_mixes_monthly_assets_with_training():
    graph = defs.resolve_asset_graph()
    for name, is_monthly in {"ingest_month": True, "train": False, "score_month": True}.items():
        keys = defs.resolve_job_def(name).asset_layer.executable_asset_keys
        assert {graph.get(key).is_partitioned for key in keys} == {is_monthly}


def test_the_checkout_and_the_lake_configure_dagster_alike():
    packaged = ROOT / "grid_pipeline/orchestration/dagster.yaml"
    assert (ROOT / "dagster.yaml").read_text() == packaged.read_text()
