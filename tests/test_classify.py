import cv2
import numpy as np
import pytest

import shapeyard
import toy


def picture(rng, name):
    image = toy.clutter(rng)
    x0, y0, x1, y1 = (rng.integers(-8, 8, 4) + np.array([25, 15, 135, 105])).tolist()
    toy.draw_object(image, name, (x0, y0, x1, y1))
    return image


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("classify"), np.random.default_rng(0)
    for name in toy.CLASSES:
        (folder / "data" / name).mkdir(parents=True)
        for number in range(6):
            cv2.imwrite(str(folder / "data" / name / f"{number}.png"), picture(rng, name))
    trained = shapeyard.train("classify", shapeyard.load_dataset(folder / "data"), jobs=1)
    trained.save(folder / "model")
    return shapeyard.load_model(folder / "model")


@pytest.mark.parametrize("factor", [0.4, 1, 9])
def test_classifies_at_any_size(model, factor):
    rng = np.random.default_rng(1)
    for name in toy.CLASSES * 3:
        image = cv2.resize(picture(rng, name), None, fx=factor, fy=factor)
        assert model.classes[model.predict(image).scores.argmax()] == name


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (40, 40, 3)])
def test_blank_and_thin_images_get_finite_scores(model, shape):
    assert np.isfinite(model.predict(np.zeros(shape, np.uint8)).scores).all()


def test_accuracy_on_caltech10(real_data):
    train, test = (shapeyard.load_dataset(real_data / "caltech10" / s) for s in ("train", "test"))
    model = shapeyard.train("classify", train, jobs=1)
    assert shapeyard.evaluate(model, test, jobs=1).metrics["accuracy"] >= 0.89
