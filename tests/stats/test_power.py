import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vestige.stats.power import fit_yeo_johnson, yeo_johnson_signed


def log_likelihood(values, lam):
    """Eq. 10, written out."""
    logs = np.log1p(values)
    return -len(values) / 2 * np.log((np.expm1(lam * logs) / lam).var()) + (lam - 1) * logs.sum()


def skewed(rows, largest, seed=0):
    generator = np.random.default_rng(seed)
    values = np.exp(generator.normal(0, 1.5, rows) + 6 * (np.arange(rows) < rows // 10))
    return np.sort(values / values.max() * largest)


@pytest.mark.parametrize("shape", [(2, 5), (1, 3), (5, 2), (8, 1), (3, 3)])
def test_lambda_equals_scipys_inside_its_bound(shape):
    values = np.sort(np.random.default_rng(0).beta(*shape, 500))
    theirs = stats.yeojohnson_normmax(values)
    assert abs(theirs) < 0.5 * 336 / np.log1p(20 * values.max())
    fitted = fit_yeo_johnson(values)
    assert fitted.lam == pytest.approx(theirs, rel=1e-4, abs=1e-4)
    assert np.corrcoef(fitted(values), stats.yeojohnson(values, theirs))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("largest", [1e-2, 1e-8, 1e-20, 1e-100])
@pytest.mark.parametrize("rows", [2000, 50_000], ids=["directly", "from a sketch"])
def test_lambda_is_the_optimum_beyond_scipys_bound(rows, largest):
    values = skewed(rows, largest)
    lam = fit_yeo_johnson(values).lam
    assert lam * largest < -17  # SciPy stops at −16.8
    assert log_likelihood(values, lam) > max(
        log_likelihood(values, lam * f) for f in (0.9999, 1.0001, 0.1, 10)
    )


@given(st.lists(st.floats(0, 1), min_size=2, max_size=40))
def test_any_probabilities_keep_their_order_and_stay_finite(values):
    values = np.sort(values)
    scores = fit_yeo_johnson(values)(values)
    assert np.isfinite(scores).all()
    assert (np.diff(scores) >= 0).all()


def test_the_signed_transform_equals_scipys():
    values = np.random.default_rng(0).gamma(2, size=500) - 2
    np.testing.assert_allclose(yeo_johnson_signed(values), stats.yeojohnson(values)[0], atol=1e-4)
