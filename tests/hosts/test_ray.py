"""The manual's Ray Data example on a local cluster. `scripts/test-hosts ray` runs this."""

import json
import os
import uuid

import pytest

import tokensieve as ts

if os.environ.get("TOKENSIEVE_HOST") != "ray":
    pytest.skip("run by scripts/test-hosts ray", allow_module_level=True)

import huggingface_hub.constants
from support.hosts import examples
from support.jobs import guide, save_guide_files


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """One node with room for two workers, on the loopback interface alone."""
    # Even with usage statistics off, Ray asks cloud metadata services which cloud this is, unless
    # it finds a cluster's configuration in the home folder.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # On every system, this keeps Ray from looking for an outward address. It is read on import.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    ray.init(
        address="local",
        num_cpus=3,
        resources={"TPU": 0},
        include_dashboard=False,
        object_store_memory=200 << 20,
    )
    try:
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        # Otherwise the first worker to load its model may take every batch.
        ray.data.DataContext.get_current().wait_for_min_actors_s = 600
        yield
    finally:
        ray.shutdown()


def test_two_workers_give_what_one_process_does(cluster):
    definition, job = examples("ray")
    exec(definition, scope := {"__name__": "__main__"})
    untraced = scope["Generate"]

    class Traced(untraced):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.origin = f"{os.getpid()} {uuid.uuid4()}"

        def __call__(self, batch):
            return super().__call__(batch) | {"origin": [self.origin] * len(batch["prompt"])}

    scope["Generate"] = Traced
    exec(job, scope)

    prompts, rows = scope["prompts"], scope["rows"]
    alone = ts.generate_many(ts.load(scope["name"]), prompts, scope["constraint"], max_tokens=32)
    assert len(rows) == len(prompts)
    assert {row["prompt"]: row["text"] for row in rows} == {
        prompt: result.text for prompt, result in zip(prompts, alone, strict=True)
    }
    assert len({result.text for result in alone}) > len(prompts) / 2
    # Each of two processes loaded the model once.
    origins = {row["origin"] for row in rows}
    processes = {int(origin.split()[0]) for origin in origins} - {os.getpid()}
    assert len(origins) == len(processes) == 2


@pytest.fixture
def receipts(tmp_path, monkeypatch):
    """The files of the guide to jobs, where the workers will find them."""
    save_guide_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def test_the_job_of_the_guide(receipts, cluster):
    import pyarrow.parquet

    common, _, job = guide("py")
    exec(common + job, {"__name__": "__main__"})
    rows = sorted(pyarrow.parquet.read_table("records").to_pylist(), key=lambda row: row["id"])
    assert [row["id"] for row in rows] == [1, 2, 3]
    assert [json.loads(row["value"])["total"] for row in rows[:2]] == [7.8, 31.25]
    assert min(rows, key=lambda row: row["confidence"])["id"] == 3
