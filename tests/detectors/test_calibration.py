import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from shapeyard_plugins.detectors.calibration import fit_sigmoid


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(1, 300), st.integers(2, 5000), st.floats(-2, 30))
def test_the_sigmoid_is_scikit_learns(seed, hits, misses, gap):
    right = np.arange(hits + misses) < hits
    scores = np.random.default_rng(seed).standard_t(3, len(right)) + gap * right
    scores = (scores - scores.mean()) / scores.std()
    targets = np.where(right, (hits + 1) / (hits + 2), 1 / (misses + 2))
    theirs = LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-10).fit(
        np.tile(scores, 2)[:, None], np.repeat([1, 0], len(right)), np.r_[targets, 1 - targets]
    )
    expected = [theirs.coef_[0, 0], theirs.intercept_[0]]
    np.testing.assert_allclose(fit_sigmoid(scores, targets), expected, rtol=1e-3, atol=1e-3)
