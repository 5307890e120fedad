import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import psutil
import pytest
import yaml

import shapeyard
from shapeyard.comparison import compare, load_results
from shapeyard.comparison.runner import model_path


def metrics(results):
    return {(run.pipeline, run.seed, run.fold): run.metrics for run in results.runs}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_features_are_extracted_once_and_a_repeat_runs_nothing(probe, monkeypatch):
    experiment = probe.experiment(
        grid={"learner.columns": [1, 2, 4, 8, 16]}, protocol={"name": "kfold", "folds": 2}, seeds=2
    )
    first = compare(experiment, probe.folder / "out", jobs=2)
    assert first.ok
    assert len(first.runs) == 5 * 2 * 2
    assert 24 < probe.extractions() <= 24 + 2  # Each process also warms up on one image.
    assert [summary.rank for summary in first.summaries] == sorted(s.rank for s in first.summaries)
    assert first.summary("p [learner.columns=1]").difference.mean < 0
    assert load_results(probe.folder / "out") == first
    monkeypatch.setattr(subprocess, "Popen", None)
    again = compare(experiment, jobs=2)
    assert all(run.cached for run in again.runs)
    assert again.summaries == first.summaries


def test_an_edited_image_or_plugin_is_never_served_stale(probe):
    first = compare(probe.experiment(), jobs=1)
    before, path = probe.extractions(), probe.data / "low" / "3.png"
    dates = path.stat().st_atime_ns, path.stat().st_mtime_ns
    cv2.imwrite(str(path), cv2.imread(str(path), 0)[:, ::-1])
    os.utime(path, ns=dates)
    second = compare(probe.experiment(), jobs=1)
    assert not second.runs[0].cached
    assert second.datasets[0].fingerprint != first.datasets[0].fingerprint
    assert probe.extractions() == before + 2
    probe.plugin.write_text(probe.plugin.read_text().replace("SIGN = +1", "SIGN = -1"))
    third = compare(probe.experiment(), jobs=1)
    assert third.runs[0].metrics["accuracy"] == pytest.approx(
        1 - second.runs[0].metrics["accuracy"]
    )
    assert third.runs[0].metrics["accuracy"] < 0.5
    assert probe.extractions() == 2 * before + 2


def test_skips_failures_and_crashes_are_recorded_and_the_rest_go_on(probe, cli):
    pipelines = {
        trouble: {**probe.pipeline, "learner.trouble": trouble}
        for trouble in ("raise", "crash", "hoard", "calm")
    }
    pipelines["bare"] = {**probe.pipeline, "codebook": "none"}
    file = probe.folder / "experiment.yaml"
    file.write_text(yaml.safe_dump({"datasets": ["data"], "pipelines": pipelines}, sort_keys=False))
    result = cli("compare", file, "-o", probe.folder / "out", "--jobs", 1, "--no-cache")
    assert result.exit_code == 1
    assert "Failed: raise: RuntimeError: <b>no luck</b>" in result.stdout
    assert "chatter" not in result.stdout
    results = load_results(probe.folder / "out")
    assert "exit status 7" in results.summary("crash").reason
    assert results.summary("bare").status == "skipped"
    assert "need a codebook" in results.summary("bare").reason
    assert "probe.py" in results.runs[0].traceback
    memory = {
        name: results.summary(name).costs["peak_memory_mb"].mean for name in ("hoard", "calm")
    }
    assert memory["hoard"] > 70 > 30 > memory["calm"]
    assert not (probe.folder / "cache").exists()


def test_a_killed_comparison_leaves_no_worker_and_resumes(probe):
    file, out = probe.folder / "experiment.json", probe.folder / "out"
    experiment = probe.experiment(grid={"learner.trouble": ["calm", "stall"]}, datasets=["data"])
    file.write_text(json.dumps(experiment))
    (probe.folder / "stall").touch()
    script = (
        f"from shapeyard.comparison import compare; compare({str(file)!r}, {str(out)!r}, jobs=1)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        try:
            wait_for((probe.folder / "stalled").exists)
            # The images' check, their 24 features, and the first run.
            wait_for(lambda: len(list((probe.folder / "cache").rglob("*.entry"))) == 26)
        finally:
            process.kill()
    wait_for(lambda: ended(int((probe.folder / "stalled").read_text().split()[0])))
    assert not list(out.iterdir())
    assert [run.cached for run in compare(file, out, jobs=1).runs] == [True, False]


def test_dask_gives_the_local_metrics_though_a_worker_is_killed(probe):
    distributed = pytest.importorskip("distributed")
    experiment = probe.experiment(grid={"learner.trouble": ["stall"], "learner.columns": [2, 16]})
    local = compare(experiment, jobs=1, cache_gigabytes=0)
    (probe.folder / "stall").touch()
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(**options, **quiet) as cluster, ThreadPoolExecutor(1) as pool:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        # The plugin must reach the workers through the job, not through the environment.
        environment = {k: v for k, v in os.environ.items() if k != "SHAPEYARD_PLUGINS"}
        workers = [subprocess.Popen(command, env=environment) for _ in range(2)]
        try:
            future = pool.submit(compare, experiment, scheduler=cluster.scheduler_address)
            wait_for(lambda: future.done() or (probe.folder / "stalled").exists())
            run, worker = map(int, (probe.folder / "stalled").read_text().split())
            next(process for process in workers if process.pid == worker).kill()
            remote = future.result(120)
            wait_for(lambda: ended(run))
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert remote.ok
    assert not any(run.cached for run in remote.runs)
    assert metrics(remote) == metrics(local)


def test_compare_agrees_with_train_and_evaluate(cli, toy_data, toy_model, tmp_path):
    data = ["--train", toy_data / "train.json", "--test", toy_data / "test.json"]
    pipelines = ["-p", "fast", "-p", "order-type-nn"]
    result = cli("compare", *pipelines, *data, "-o", tmp_path, "--jobs", 1, "--keep-models")
    assert result.exit_code == 0
    results = load_results(tmp_path)
    expected = shapeyard.evaluate(toy_model, shapeyard.load_dataset(toy_data / "test.json"), 1)
    assert results.runs[0].metrics == expected.metrics
    assert results.summary("fast").confusion == expected.confusion().tolist()
    assert results.datasets[0].metric == "roc_auc"  # All that a detector and a classifier share.
    kept = model_path(tmp_path, results.datasets[0].name, "fast")
    assert shapeyard.load_model(kept).config.to_dict() == results.pipelines[0].config
    assert results.runs[0].model_mb == kept.stat().st_size / 1e6


def test_an_unreadable_test_image_marks_the_result_incomplete(probe, cli):
    (probe.data / "low" / "3.png").write_bytes(b"")
    (probe.folder / "p.yaml").write_text(yaml.safe_dump(probe.pipeline))
    options = [
        "--train",
        probe.data,
        "--protocol",
        "kfold,folds=2",
        "--grid",
        "learner.columns=4,8",
    ]
    result = cli(
        "compare", "-p", probe.folder / "p.yaml", *options, "-o", probe.folder, "--jobs", 1
    )
    assert result.exit_code == 1
    assert "Incomplete" in result.stdout
    results = load_results(probe.folder)
    assert [summary.status for summary in results.summaries] == ["ok", "ok"]
    assert results.datasets[0].unreadable == ["low/3.png"]
