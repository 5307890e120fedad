import pytest

from shapeyard.config import resolve_pipeline
from shapeyard.errors import CombinationError, ConfigError
from shapeyard.registry import installed
from shapeyard.yamlfile import parse_yaml

TWO_SOURCES = {
    "features": ["hog", {"descriptor": "shape-tokens", "codebook": "radial"}],
    "learner": "linear",
    "detector": "sliding-window",
}


def resolved(spec, *overrides):
    return resolve_pipeline(spec, overrides).to_dict()


@pytest.mark.parametrize("preset", installed().presets)
def test_a_resolved_preset_resolves_to_itself(preset):
    assert resolved(resolved(preset)) == resolved(preset)


def test_a_swap_drops_the_old_parameters():
    config = resolved("xcc", "learner.rounds=7", "learner=svm", "learner.c=1e-1")
    assert config["learner"]["name"] == "svm"
    assert config["learner"]["c"] == 0.1
    assert "rounds" not in config["learner"]


def test_naming_the_same_component_keeps_its_parameters():
    assert resolved("hog-svm", "learner=svm") == resolved("hog-svm")


def test_overrides_leave_the_preset_as_it_was():
    before = resolved("best")
    resolved("best", "detector.propose.learner.c=2")
    assert resolved("best") == before


def test_a_path_reaches_into_a_default_stage():
    config = resolved("xcc", "detector=cascade", "detector.refine.0.descriptor.cells=9")
    assert config["detector"]["refine"][0]["descriptor"]["cells"] == 9
    assert config["detector"]["propose"]["detector"]["name"] == "sliding-window"


def test_a_stage_may_be_a_preset():
    config = resolved("best", "detector.propose=hog-svm")
    assert config["detector"]["propose"] == resolved("hog-svm")


def test_a_file_extends_a_preset(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes("extends: xcc\r\nlearner: svm\r\ncodebook: {size: 99}\r\n".encode("utf-8-sig"))
    assert resolved(path) == resolved("xcc", "learner=svm", "codebook.size=99")


def test_the_only_codebook_needs_no_index():
    assert resolved(TWO_SOURCES, "codebook.size=12")["features"][1]["codebook"]["size"] == 12
    with pytest.raises(ConfigError, match=r"features\.0\.descriptor, features\.1\.descriptor"):
        resolved(TWO_SOURCES, "descriptor=sift")


def test_every_fault_is_listed_with_its_path_and_choices():
    with pytest.raises(ConfigError) as raised:
        resolved("xcc", "learner=smv", "codebook.sise=3", "detector.step=7", "colour=red")
    lines = {line.split(":")[0]: line for line in str(raised.value).splitlines()}
    assert set(lines) == {"learner", "codebook.sise", "detector.step", "colour"}
    assert "adaboost-trees" in lines["learner"]
    assert "size" in lines["codebook.sise"]
    assert "less than or equal to 1, not 7" in lines["detector.step"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("learner", "KEY=VALUE"),
        ("learner=", "learner: needs a name"),
        ("learner=3", "learner: needs a name"),
        ("detector=[a]", "detector: needs a name"),
        ("detector.shapes=true", "detector.shapes: should be a number"),
        ("detector.step=.nan", "detector.step: should be a finite number"),
        ("detector.step.x=1", "detector.step"),
        ("features=[]", "features: must be a list"),
        ("features=[3]", "features: 3 is not"),
        ("features.4.descriptor=hog", "not a place in a list of 1"),
        ("detector={name: cascade, propose: nope}", "detector.propose.extends: there is no preset"),
        ("detector={name: cascade, propose: null}", "detector.propose"),
        ("detector={name: cascade, propose: [fast]}", "detector.propose"),
        ("detector={name: cascade, refine: fast}", "detector.refine"),
    ],
)
def test_malformed_overrides(override, message):
    with pytest.raises(ConfigError, match=message):
        resolved("xcc", override)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["descriptor=hog"], "codebook: hog gives a vector for each window"),
        (["codebook=none"], "need a codebook: radial, kmeans"),
        (["detector=cascade", "detector.refine.0.learner=nn"], "regresses"),
        (["detector=cascade", "detector.propose.detector=whole-image"], "finds boxes"),
    ],
)
def test_combinations_that_cannot_work(overrides, message):
    with pytest.raises(CombinationError, match=message):
        resolved("xcc", *overrides)


def test_an_unknown_pipeline_lists_the_presets():
    with pytest.raises(ConfigError, match=r"xc: neither a YAML file nor a preset .*xcc"):
        resolved("xc")


def test_yaml_reads_as_its_author_means():
    assert parse_yaml("[1e-3, no, True, 2020-01-01]", "x") == [0.001, "no", True, "2020-01-01"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2: the key 'a' is repeated"),
        ("a: [", "not valid YAML"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("[" * 5000 + "]" * 5000, "nested"),
        ("&a [*a]", "nested"),
        (
            "k0: &k0 [x]\n"
            + "".join(f"k{i + 1}: &k{i + 1} [{f'*k{i}, ' * 9}]\n" for i in range(9)),
            "expands",
        ),
    ],
    ids=["repeated", "broken", "tag", "deep", "circular", "expanding"],
)
def test_bad_yaml_is_refused(text, message):
    with pytest.raises(ConfigError, match=f"mine.yaml: .*{message}"):
        parse_yaml(text, "mine.yaml")
