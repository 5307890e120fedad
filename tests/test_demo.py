import numpy as np

from shapeyard import demo
from shapeyard.comparison import load_results
from shapeyard.demo_scenes import HEIGHT, WIDTH, draw_scene
from shapeyard.images import read_image


def test_scenes_are_seeded_and_their_objects_vary():
    def draw(seed):
        return draw_scene(["bicycle", "teapot"], np.random.default_rng(seed))

    assert np.array_equal(draw(1)[0], draw(1)[0])
    boxes = np.array([box for seed in range(12) for _, box in draw(seed)[1]])
    assert (boxes >= 0).all()
    assert (boxes[:, 2:] <= (WIDTH, HEIGHT)).all()
    widths = boxes[:, 2] - boxes[:, 0]
    assert widths.max() > 1.5 * widths.min()


def test_the_demo_leaves_a_table_pictures_and_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "IMAGES", {"train": 12, "test": 6})
    monkeypatch.setattr(demo, "PIPELINES", ("fast",))
    result = cli("demo", "-o", tmp_path, "--jobs", 1)
    assert result.exit_code == 0
    assert result.stdout.strip().endswith("report.html")
    score = load_results(tmp_path).summary("fast").metrics["ap50"].mean
    assert score > 0.3
    assert f"{score:.3f}" in result.stdout
    assert all(read_image(tmp_path / name).std() > 10 for name in demo.PICTURES)


def test_the_demo_replaces_no_file_of_the_user(cli, tmp_path):
    (tmp_path / "results.json").write_text("mine")
    result = cli("demo", "-o", tmp_path)
    assert (result.exit_code, (tmp_path / "results.json").read_text()) == (2, "mine")
