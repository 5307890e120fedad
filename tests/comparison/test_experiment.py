from pathlib import Path

import pytest

from shapeyard.comparison.candidates import expand_candidates
from shapeyard.comparison.experiment import load_experiment
from shapeyard.errors import CombinationError, ConfigError

BASE = {"datasets": ["data"], "pipelines": ["hog-svm"]}
SHIPPED = sorted((Path(__file__).parents[2] / "benchmarks" / "experiments").glob("*.yaml"))


def candidates(**changes):
    return {c.name: c for c in expand_candidates(load_experiment({**BASE, **changes}))}


def test_paths_are_relative_to_the_file_and_may_use_variables(tmp_path, monkeypatch):
    file = tmp_path / "mine.yaml"
    file.write_text(
        "datasets: {a: {train: t.json, test: $PHOTOS/e.json}}\npipelines: [xcc, p.yaml]"
    )
    monkeypatch.delenv("PHOTOS", raising=False)
    with pytest.raises(ConfigError, match=r"datasets\.a\.test: .* PHOTOS is not set"):
        load_experiment(file)
    monkeypatch.setenv("PHOTOS", "photos")
    experiment = load_experiment(file)
    assert experiment.datasets["a"].train == tmp_path / "t.json"
    assert experiment.datasets["a"].test == Path("photos/e.json")
    assert experiment.pipelines == {"xcc": "xcc", "p": tmp_path / "p.yaml"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "no key 'seed'; choose from .*seeds"),
        ({"seeds": [1, 1]}, "seeds: a seed is repeated"),
        ({"seeds": 0}, "seeds: a count"),
        ({"metric": "f1"}, "metric: there is no metric 'f1'; choose from ap50"),
        ({"protocol": "loo"}, "protocol.name: should be .*'kfold'"),
        ({"protocol": {"name": "holdout", "folds": 3}}, "folds needs name: kfold"),
        ({"protocol": {"name": "holdout", "test_share": 0.9, "reserve": 0.2}}, "more than 1"),
        ({"datasets": {"a": {"train": "x"}}}, "datasets.a: give either"),
        ({"datasets": {"a": {"data": "x", "pipelines": ["q"]}}}, "no pipeline 'q'"),
        ({"pipelines": ["xc"]}, "pipeline xc: .*preset"),
        ({"pipelines": {"a": None}}, "pipeline a: should be a preset"),
        ({"grid": {"learner": []}}, "grid.0.learner"),
        ({"grid": {"learner": ["svm", "svn"]}}, "no learner 'svn'"),
        ({"grid": {"learner": ["svm", "nn"], "learner.cc": [1]}}, "no such parameter"),
        ({"grid": {f"a.{n}": list(range(10)) for n in range(9)}}, "more than 10,000"),
    ],
)
def test_a_mistake_is_named_before_any_work(change, message):
    with pytest.raises(ConfigError, match=message):
        candidates(**change)


def test_a_grid_swaps_before_it_sets_and_skips_what_cannot_work():
    found = candidates(grid={"learner.c": [1e-7, 2], "learner": ["linear", "nn"]})
    assert found["hog-svm [linear, learner.c=1e-07]"].config.learner.params["c"] == 1e-7
    assert len(found) == 4
    assert "nn has no such parameter" in found["hog-svm [nn, learner.c=2]"].refusal


def test_a_list_of_grids_is_their_union():
    found = candidates(
        grid=[{"learner": [{"name": "svm", "kernel": "chi2"}]}, {"codebook": ["radial"]}]
    )
    assert list(found) == ["hog-svm [svm kernel=chi2]", "hog-svm [radial]"]
    assert "no local features" in found["hog-svm [radial]"].refusal


def test_nothing_to_run_is_an_error():
    with pytest.raises(CombinationError, match="no local features"):
        candidates(grid={"codebook": ["radial"]})


def test_files_of_one_name_stay_apart():
    assert list(load_experiment({**BASE, "pipelines": ["a/p.yaml", "b/p.yaml"]}).pipelines) == [
        "a/p.yaml",
        "b/p.yaml",
    ]


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_the_shipped_experiments_resolve(file, monkeypatch):
    monkeypatch.setenv("SHAPEYARD_DATA", "data")
    assert any(candidate.config for candidate in expand_candidates(load_experiment(file)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "xcc"], "--train DATA"),
        (["e.yaml", "--seeds", "2"], "put seeds in this file"),
        (["-p", "xcc", "--train", "x", "--grid", "learner"], "learner=svm,nn"),
        (["-p", "hog-svm", "--train", "nowhere"], "nowhere"),
    ],
)
def test_wrong_options_leave_no_output(cli, tmp_path, arguments, message):
    result = cli("compare", *arguments, "-o", tmp_path / "out")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
