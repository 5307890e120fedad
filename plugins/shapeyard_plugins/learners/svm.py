"""Support vector machines, solved by libsvm on kernel matrices that BLAS computes."""

from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.examples import FOLDS, Examples
from shapeyard.interfaces import Regressor
from shapeyard_plugins.learners.labels import Balance, one_against_rest, row_weights
from shapeyard_plugins.learners.linear import fit_ridge
from shapeyard_plugins.learners.scaling import Scaling, ScalingMode, representatives, spaced

_WHOLE = {"detection": 2500, "classification": 6000}  # Up to this many rows are solved at once.
_STEP = 1500  # Rows that a larger problem starts with, and may take on in each round.
_SLACK = 0.1  # A row outside the working set may lie this far inside the margin.
_NEAR = 0.2  # A row this little beyond the margin stays in the working set.
_CHUNK = 1024


class Svm(Regressor):
    """One machine a class against the rest, sharing their support vectors."""

    class Params(Parameters):
        kernel: Literal["rbf", "linear", "chi2"] = Field(
            "rbf", description="`chi2` is the exponential chi-squared kernel, for histograms"
        )
        c: float = Field(3.0, gt=0, le=1e4, description="Higher fits the training rows closer")
        gamma: float = Field(
            1.0, ge=1e-3, le=100, description="Two typical rows have a kernel value of exp(-gamma)"
        )
        balance: Balance = 0.5
        scaling: ScalingMode = "columns"
        ridge: float = Field(0.3, ge=1e-4, le=1e6, description="The penalty in regression")
        centres: int = Field(
            1500, ge=1, le=20_000, description="The most rows that kernel regression keeps"
        )

    params: Params
    _working: np.ndarray | None = None

    def fit(self, examples: Examples, context: Context) -> None:
        labels = examples.labels
        scaling = self._scaling_of(examples.rows[representatives(labels)])
        whole = len(labels) <= _WHOLE[examples.task]
        working = np.arange(len(labels)) if whole else representatives(labels, _STEP)
        rounds = 2 if examples.draft else 6
        for remaining in reversed(range(rounds + 2 * (self.params.kernel == "linear"))):
            self._solve(examples, working, labels, scaling, context)
            if whole or not remaining:
                break
            margins = self._margins(examples, context)
            outside = np.setdiff1d(np.flatnonzero(margins < 1 - _SLACK), working)
            if len(outside) <= len(working) // 200:
                working = np.union1d(working, _worst(margins, 1 + _NEAR, len(working)))
                break
            joining = outside[_worst(margins[outside], 1, _STEP)]
            working = np.union1d(working[margins[working] < 1 + _NEAR], joining)
            working = np.union1d(working, representatives(labels, 0))
        self._working = working

    def cross_fit(self, examples: Examples, context: Context) -> list[Self]:
        """Rows far beyond the margin would hardly count in any fold, so they are left out."""
        working = self._working
        if working is None or working[-1] >= len(examples):
            return super().cross_fit(examples, context)

        def without(fold: int) -> Any:
            kept = np.flatnonzero(examples.folds != fold)
            labels = examples.labels[kept]
            chosen = np.union1d(np.intersect1d(working, kept), kept[representatives(labels, 200)])
            scaling = self._scaling_of(examples.rows[kept[representatives(labels)]])
            twin = self.fresh()
            twin._solve(examples, chosen, labels, scaling, context)
            return twin

        return context.map(without, range(FOLDS), "Fitting validation folds")

    def _solve(
        self,
        examples: Examples,
        working: np.ndarray,
        all_labels: np.ndarray,
        scaling: Scaling,
        context: Context,
    ) -> None:
        """Fit to the `working` rows, weighing each side by its count in `all_labels`."""
        from sklearn.svm import SVC

        points = scaling.apply(examples.rows[working])
        is_linear = self.params.kernel == "linear"
        gram = (points @ points.T if is_linear else self._kernel(points, points)).astype(float)

        def fit_class(label: int) -> tuple[np.ndarray, float]:
            sides = all_labels == label
            weight = row_weights(sides, self.params.balance)[np.argmax(sides)]
            weights = {1: weight, 0: 1 / weight}
            model = SVC(C=self.params.c, kernel="precomputed", class_weight=weights, tol=0.01)
            model.fit(gram, (examples.labels[working] == label).astype(int))
            duals = np.zeros(len(working))
            duals[model.support_] = model.dual_coef_[0]
            return duals, model.intercept_[0]

        duals, offsets = one_against_rest(fit_class, examples, context)
        if is_linear:
            self.arrays = scaling.undo(duals.astype(np.float32) @ points, offsets)
        else:
            used = duals.any(axis=0)
            self._keep(scaling, points[used], duals[:, used], offsets)

    def _keep(
        self, scaling: Scaling, support: np.ndarray, duals: np.ndarray, offsets: np.ndarray
    ) -> None:
        self.arrays = {
            "centre": scaling.centre,
            "factors": scaling.factors,
            "support": support,
            "half_squares": _half_squares(support),
            "duals": np.ascontiguousarray(duals, np.float32),
            "offsets": offsets.astype(np.float32),
        }

    def _margins(self, examples: Examples, context: Context) -> np.ndarray:
        """(N,): each row's smallest margin under any class's machine."""
        starts = range(0, len(examples), _CHUNK)
        scores = np.vstack(context.map(lambda i: self.score(examples.rows[i : i + _CHUNK]), starts))
        own = examples.labels[:, None] == np.arange(scores.shape[1])
        return np.where(own, scores, -scores).min(axis=1)

    def _scaling_of(self, sample: np.ndarray) -> Scaling:
        """The scaling that puts two typical rows a squared distance of 2 gamma apart."""
        params = self.params
        if params.kernel != "chi2":
            scaling = Scaling.of(sample, params.scaling)
            stretch = 1.0 if params.kernel == "linear" else params.gamma**0.5
            return Scaling(scaling.centre, scaling.factors * stretch)
        # This distance weighs columns itself, and needs their zeros left in place.
        few = sample[spaced(np.arange(len(sample)), 300)].astype(np.float64)
        size = max(np.abs(few).mean(), 1e-30)
        points = np.ascontiguousarray(few / size, np.float32)
        typical = max(_chi2().distances(points, points).mean(), 1e-6) * size
        factors = np.full(sample.shape[1], 2 * params.gamma / typical, np.float32)
        return Scaling(np.zeros_like(factors), factors)

    def _kernel(
        self, support: np.ndarray, points: np.ndarray, halves: np.ndarray | None = None
    ) -> np.ndarray:
        """(S, N) exp(-squared distance / 2). `halves` may give `_half_squares(support)`."""
        if self.params.kernel == "chi2":
            powers = _chi2().distances(support, points)
            powers *= -0.5
        else:
            powers = support @ points.T
            powers -= (_half_squares(support) if halves is None else halves)[:, None]
            powers -= _half_squares(points)
        # The floor keeps out denormal numbers, which are very slow.
        return np.exp(np.clip(powers, -50, 0, out=powers), out=powers)

    def _similarities(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows as points, and their (S, N) kernel values with the support vectors."""
        arrays = self.arrays
        points = Scaling(arrays["centre"], arrays["factors"]).apply(rows)
        return points, self._kernel(arrays["support"], points, arrays["half_squares"])

    def score(self, rows: np.ndarray) -> np.ndarray:
        offsets = self.arrays["offsets"]
        if self.params.kernel == "linear":
            return rows @ self.arrays["weights"].T + offsets
        scores = np.empty((len(rows), len(offsets)), np.float32)
        for start in range(0, len(rows), _CHUNK):
            _, values = self._similarities(rows[start : start + _CHUNK])
            scores[start : start + _CHUNK] = (self.arrays["duals"] @ values).T + offsets
        return scores

    def linear(self) -> tuple[np.ndarray, np.ndarray] | None:
        if self.params.kernel != "linear":
            return None
        return self.arrays["weights"], self.arrays["offsets"]

    def shares(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
        """The score's gradient, times the row."""
        if self.params.kernel == "linear":
            return super().shares(rows, labels)
        points, values = self._similarities(rows)
        pulls = values.T * self.arrays["duals"][labels]
        support = self.arrays["support"]
        if self.params.kernel == "rbf":
            gradient = pulls @ support - pulls.sum(axis=1, keepdims=True) * points
        else:
            gradient = np.empty_like(points)
            for index, point in enumerate(points):
                gradient[index] = pulls[index] @ _chi2().slopes(point, support) / -2
        return gradient * self.arrays["factors"] * rows

    def cost(self, width: int) -> float:
        return width * {"linear": 2e-10, "rbf": 2e-8, "chi2": 1e-7}[self.params.kernel]

    def check_arrays(self, width: int, classes: int) -> None:
        self.expect("offsets", np.float32, (classes,))
        if self.params.kernel == "linear":
            self.expect("weights", np.float32, (classes, width))
            return
        self.expect("centre", np.float32, (width,))
        self.expect("factors", np.float32, (width,), low=0)
        count = len(self.expect("support", np.float32, (None, width)))
        self.expect("half_squares", np.float32, (count,), low=0)
        self.expect("duals", np.float32, (classes, count))

    def fit_regression(self, rows: np.ndarray, targets: np.ndarray, context: Context) -> None:
        """Kernel ridge regression, on at most `centres` of the rows (Nyström's method)."""
        from scipy.linalg import cholesky, solve_triangular
        from sklearn.linear_model import Ridge

        params = self.params
        if params.kernel == "linear":
            self.arrays = fit_ridge(rows, targets, params.ridge, params.scaling)
            return
        scaling = self._scaling_of(rows[representatives(np.zeros(len(rows)))])
        points = scaling.apply(rows)
        chosen = spaced(context.rng("svm", "centres").permutation(len(rows)), params.centres)
        support = points[chosen]
        values = self._kernel(support, points)
        # The added diagonal keeps repeated rows from making the matrix singular.
        root = cholesky(values[:, chosen] + 0.01 * np.eye(len(chosen)), lower=True)
        whitened = solve_triangular(root.astype(np.float32), values, lower=True).T
        model = Ridge(params.ridge, copy_X=False).fit(whitened, targets.astype(np.float32))
        weights = model.coef_.reshape(-1, len(chosen))
        duals = solve_triangular(root, weights.T, lower=True, trans="T").T
        self._keep(scaling, support, duals, model.intercept_)

    def regress(self, rows: np.ndarray) -> np.ndarray:
        return self.score(rows)

    def check_regression(self, width: int, targets: int) -> None:
        self.check_arrays(width, targets)


def _chi2() -> ModuleType:
    """Imported on demand, so that the other kernels need no numba."""
    from shapeyard_plugins.learners import chi2

    return chi2


def _half_squares(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points) / 2


def _worst(margins: np.ndarray, below: float, most: int) -> np.ndarray:
    """Indices of at most `most` of the smallest margins under `below`."""
    order = np.argsort(margins, kind="stable")[:most]
    return order[margins[order] < below]
