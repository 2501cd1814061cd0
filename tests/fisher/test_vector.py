import numpy as np
import pytest
import skimage.feature
from sklearn.mixture import GaussianMixture

from tests.fisher import reference
from vision_fs import VfsError, fisher_vector
from vision_fs.fisher.em import em_round, fit_kmeans, fit_mixture
from vision_fs.fisher.mixture import Mixture
from vision_fs.fisher.sums import Sums


def problem(n=700, K=5, p=7, spread=1.0):
    rng = np.random.default_rng(0)
    weights, means, variances = (
        rng.dirichlet(np.full(K, 9)),
        rng.normal(0, spread, (K, p)),
        rng.uniform(0.5, 2, (K, p)),
    )
    owners = rng.choice(K, n, p=weights)
    return rng.normal(means[owners], np.sqrt(variances[owners])), weights, means, variances


@pytest.mark.parametrize("improved", [False, True])
@pytest.mark.parametrize("shape", [(700, 5, 7), (3, 70, 16), (1100, 130, 33)])
def test_the_vector_is_its_formula(shape, improved):
    arguments = problem(*shape)
    expected = reference.fisher_vector(*arguments, improved)
    np.testing.assert_allclose(fisher_vector(*arguments, improved), expected, atol=2e-4, rtol=1e-3)


def test_the_vector_agrees_with_scikit_image():
    x = problem()[0]
    model = GaussianMixture(5, covariance_type="diag", random_state=0).fit(x)
    u, v = skimage.feature.fisher_vector(x[:90], model, improved=True)[5:].reshape(2, -1)
    ours = fisher_vector(x[:90], model.weights_, model.means_, model.covariances_)
    assert reference.cosine(ours, np.r_[u, -v]) > 0.99999


def test_the_vector_is_the_scaled_gradient_of_the_likelihood():
    x, weights, means, variances = problem(n=60)
    u, v = fisher_vector(x, weights, means, variances, improved=False).reshape(2, 5, 7)
    nudge, sigma = np.zeros((5, 7)), np.sqrt(variances)
    nudge[2, 3] = 1e-6
    base = reference.log_likelihood(x, weights, means, variances)
    by_mean = (reference.log_likelihood(x, weights, means + nudge, variances) - base) / 1e-6
    by_sigma = (reference.log_likelihood(x, weights, means, (sigma + nudge) ** 2) - base) / 1e-6
    assert u[2, 3] == pytest.approx(by_mean * sigma[2, 3] / np.sqrt(weights[2]), rel=1e-3)
    assert v[2, 3] == pytest.approx(by_sigma * sigma[2, 3] / np.sqrt(2 * weights[2]), rel=1e-3)


def test_one_unit_gaussian():
    arguments = [[-1], [-3]], [1], [[0]], [[1]]
    assert fisher_vector(*arguments, improved=False) == pytest.approx([-2, 2.8284], abs=1e-4)
    assert fisher_vector(*arguments) == pytest.approx([-0.6436, 0.7654], abs=1e-4)


def test_order_origin_and_units_do_not_matter():
    x, weights, means, variances = problem()
    moved = fisher_vector(x[::-1] * 50 + 1e6, weights, means * 50 + 1e6, variances * 2500, improved=False)
    np.testing.assert_allclose(moved, fisher_vector(x, weights, means, variances, improved=False), atol=1e-5)


def test_a_far_descriptor_and_none_at_all():
    x, *mixture = problem(n=10)
    x[0] = 1500
    assert reference.cosine(fisher_vector(x, *mixture), reference.fisher_vector(x, *mixture)) > 0.9999
    assert not fisher_vector(x[:0], *mixture).any()


def test_rounding_hardly_moves_the_sums_even_of_needle_like_gaussians():
    x, weights, means, variances = problem(n=400, K=40, p=30, spread=0.3)
    means[:2], variances[:2] = means[0] + [[0], [0.003]], 1e-4  # Two that compete for the same rows.
    x[:100] = np.random.default_rng(1).normal(means[0] + 0.0015, 0.01, (100, 30))
    exact, rough = (Sums(Mixture(weights, means, variances), rounded=rounded) for rounded in (False, True))
    for sums in (exact, rough):
        sums.add(x.astype(np.float32))
    assert exact.counts[0, :2].min() > 20
    np.testing.assert_allclose(rough.counts, exact.counts, rtol=5e-3)
    assert reference.cosine(rough.moments.ravel(), exact.moments.ravel()) > 0.99999


def test_bad_arguments_are_named():
    x, weights, means, variances = problem()
    with pytest.raises(VfsError, match="shapes"):
        fisher_vector(x[:, :3], weights, means, variances)
    with pytest.raises(VfsError, match="positive"):
        fisher_vector(x, weights, means, 0 * variances)
    with pytest.raises(VfsError, match="finite"):
        fisher_vector(x * np.nan, weights, means, variances)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_round_of_em_is_scikit_learns():
    x, weights, means, variances = problem(n=9000)
    start = {"weights_init": weights, "means_init": means + 0.3, "precisions_init": 1 / variances}
    peer = GaussianMixture(5, covariance_type="diag", max_iter=1, reg_covar=0, **start).fit(x)
    ours, log_likelihood = em_round(x.astype(np.float32), Mixture(weights, means + 0.3, variances), 1e-9)
    assert log_likelihood == pytest.approx(peer.lower_bound_, abs=1e-3)
    for mine, theirs in zip(
        (ours.weights, ours.means, ours.variances),
        (peer.weights_, peer.means_, peer.covariances_),
        strict=True,
    ):
        np.testing.assert_allclose(mine, theirs, atol=2e-3)


def test_em_climbs_to_the_true_likelihood_where_the_gradient_vanishes():
    x, *truth = problem(n=5000)
    mixture, trace = fit_mixture(x.astype(np.float32), 5, tolerance=1e-6, rounds=300)
    assert np.diff(trace).min() > -1e-5
    assert trace[-1] > reference.log_likelihood(x, *truth)
    assert (
        abs(fisher_vector(x, mixture.weights, mixture.means, mixture.variances, improved=False)).max() < 2e-3
    )


@pytest.mark.parametrize("distinct", [1, 3])
def test_repeated_rows_leave_every_gaussian_valid(distinct):
    x = np.tile(np.random.default_rng(0).integers(0, 256, (distinct, 4)), (100, 1)).astype(np.float32)
    mixture = fit_mixture(x, 8).mixture
    assert mixture.weights.sum() == pytest.approx(1)
    assert min(mixture.weights.min(), mixture.variances.min()) > 0
    assert np.isfinite(mixture.means).all()


def test_kmeans_centres_are_the_means_of_their_nearest_rows():
    x = problem(spread=5)[0].astype(np.float32)
    centres = fit_kmeans(x, 5).means
    nearest = ((x[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(centres, [x[nearest == k].mean(axis=0) for k in range(5)], atol=1e-4)
