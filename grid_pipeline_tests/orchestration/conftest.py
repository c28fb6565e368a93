import dagster as dg
import pytest

from grid_pipeline.definitions import defs
from grid_pipeline.orchestration.resource import LakeResource
from grid_pipeline.orchestration.sensors import keep_current
from grid_pipeline.sources.simulator.files import write_neso
from grid_pipeline.sources.simulator.national import simulate_gb


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


class Daemon:
    """The sensor, a tick at a time, and runs as the UI launches them."""

    def __init__(self, lake, instance):
        self.instance, self.cursor = instance, None
        self.root = str(lake.root)

    def tick(self):
        resources = {"lake": LakeResource(root=self.root)}
        with (
            dg.build_sensor_context(
                self.instance, self.cursor, definitions=defs, resources=resources
            ) as context,
            dg.partition_loading_context(dynamic_partitions_store=self.instance),
        ):
            result = keep_current.evaluate_tick(context)
        self.cursor = result.cursor
        return result

    def wanted(self):
        return [(each.job_name, each.partition_key) for each in self.tick().run_requests]

    def record(self, request, status):
        self.instance.add_run(dg.DagsterRun(request.job_name, tags=request.tags, status=status))

    def materialise(self, month, *names, **tags):
        self.instance.add_dynamic_partitions("months", [month] if month else [])
        return defs.resolve_implicit_global_asset_job_def().execute_in_process(
            {"resources": {"lake": {"config": {"root": self.root}}}},
            instance=self.instance,
            partition_key=month,
            asset_selection=[dg.AssetKey(name) for name in names],
            tags=tags,
            raise_on_error=False,
        )


@pytest.fixture
def daemon(lake, instance):
    return Daemon(lake, instance)


@pytest.fixture
def quick(lake):
    """Settings under which the models train in moments."""
    lake.change_setting("encoder", "epochs", 1)
    return lake


@pytest.fixture
def simulated(tmp_path):
    """Writes simulated hours from a start, with a trip in each, in NESO's format."""

    def write(start, hours=3, seed=0):
        trips = dict.fromkeys(range(1500, hours * 3600, 3600), 1800)
        folder = tmp_path / f"simulated-{seed}"
        folder.mkdir(exist_ok=True)
        return write_neso(folder, simulate_gb(hours * 3600, seed=seed, trips_mw=trips), start=start)

    return write
