import numpy as np
import pytest
from scipy import stats

from bayespp._exact.mixtures import student_cdf


@pytest.mark.parametrize("dof", [3, 100, 250, 1e6, np.inf])
def test_the_student_cdf_is_scipys(dof):
    t = np.r_[np.linspace(-9, 9, 181), -np.inf, np.inf]
    assert student_cdf(dof, t) == pytest.approx(stats.t.cdf(t, dof), rel=1e-9, abs=0)
