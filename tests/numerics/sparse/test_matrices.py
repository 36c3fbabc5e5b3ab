import numpy as np
import pytest

from bayespp._numerics.sparse.cholesky import SparseCholesky
from bayespp._numerics.sparse.hessian import HessianPattern


def grouped(*counts, rows=300):
    """The pattern of a mixed model with two fixed effects, and the sizes of its variables."""
    rng = np.random.default_rng(0)
    design = np.hstack(
        [np.ones((rows, 2)), *(np.eye(n)[rng.integers(n, size=rows)] for n in counts)]
    )
    return design.T @ design > 0, [2, *counts]


PATTERNS = {
    "diagonal": (np.eye(9, dtype=bool), [9]),
    "chain": (np.abs(np.subtract.outer(*[np.arange(70)] * 2)) <= 1, [70]),
    "groups": grouped(60),
    "crossed": grouped(90, 40),
    "fully crossed": grouped(200, 25, rows=5000),
    "dense": (np.ones((35, 35), dtype=bool), [5, 30]),
}


def positive_definite(pattern, rng):
    matrix = np.tril(pattern * rng.normal(size=pattern.shape), -1)
    matrix += matrix.T
    return matrix + np.diag(np.abs(matrix).sum(axis=1) + 0.5)


@pytest.mark.parametrize("count", [1, 3, 50])
@pytest.mark.parametrize("name", PATTERNS)
def test_factors_agree_with_dense_algebra(name, count):
    rng, pattern = np.random.default_rng(1), PATTERNS[name][0]
    matrices = np.array([positive_definite(pattern, rng) for _ in range(count)])
    rows, columns = np.tril(pattern | np.eye(len(pattern), dtype=bool)).nonzero()
    factor = SparseCholesky(len(pattern), rows, columns).factorise(matrices[:, rows, columns].T)
    x = rng.normal(size=(len(pattern), count))
    solved = np.linalg.solve(matrices, x.T[..., None])[..., 0].T
    assert 2 * factor.log_determinant == pytest.approx(np.linalg.slogdet(matrices)[1])
    assert factor.solve_transposed(factor.solve(x)) == pytest.approx(solved)
    assert factor.multiply_transposed(factor.solve_transposed(x)) == pytest.approx(x)


@pytest.mark.parametrize("off_diagonal", [2, 1 - 1e-14])
def test_a_matrix_that_is_not_clearly_positive_definite_spoils_only_itself(off_diagonal):
    plan = SparseCholesky(2, np.array([0, 1, 1]), np.array([0, 0, 1]))
    with np.errstate(invalid="ignore"):
        factor = plan.factorise(np.array([[1, off_diagonal, 1], [4, 0, 4]], dtype=float).T)
    assert factor.log_determinant == pytest.approx([np.nan, np.log(4)], nan_ok=True)


@pytest.mark.parametrize(
    ("name", "most_colours"),
    [("diagonal", 1), ("chain", 3), ("groups", 3), ("crossed", 40), ("dense", 35)],
)
def test_a_hessian_is_read_from_few_differences(name, most_colours):
    rng, (pattern, sizes) = np.random.default_rng(2), PATTERNS[name]
    matrix, steps = positive_definite(pattern, rng), rng.uniform(1, 2, len(pattern))
    found = HessianPattern(lambda moved: matrix @ (steps[:, None] * moved) != 0, sizes)
    values = found.read((matrix @ found.directions(steps))[..., None], steps)
    assert found.colour_count <= most_colours
    assert found.multiply(values, steps)[:, 0] == pytest.approx(matrix @ steps)
    assert values[:, 0] == pytest.approx(matrix[found.rows, found.columns])
