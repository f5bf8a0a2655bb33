import numpy as np
import pytest

from foglamp.kernels.boxes import find_boxes
from foglamp.kernels.features import fit_features, fit_gaussian, product
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import evidence_penalties, residuals_of, ridge
from foglamp.logs.episodes import Column


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_nystrom_features_reproduce_the_gaussian_kernel(rng):
    points = rng.uniform(-1, 1, size=(1000, 2))
    gaussian = fit_gaussian(points, 40, rng)
    distances = ((points[:, None] - points) ** 2).sum(axis=2)
    exact = np.exp(-distances / (2 * gaussian.bandwidth**2))
    assert np.abs(gaussian(points) @ gaussian(points).T - exact).mean() < 1e-3


def test_no_landmark_is_one_persons_row(rng):
    points = np.vstack([rng.normal(size=(200, 2)), [[40, 40]]])
    landmarks = fit_gaussian(points, 20, rng).landmarks
    assert not (landmarks[:, None] == points).all(axis=2).any()


def test_a_product_multiplies_kernels(rng):
    left, right = rng.normal(size=(5, 2)), rng.normal(size=(5, 3))
    both = product(left, right)
    assert both @ both.T == pytest.approx((left @ left.T) * (right @ right.T))


def test_labels_and_missing_cells_get_indicators(rng):
    columns = {
        "site": Column(np.array([0, 1, -1, 1]), ("north", "south")),
        "dose": Column(np.array([1, np.nan, 3, 3])),
    }
    features = fit_features(columns, ["site", "dose"], kernel="linear", landmarks=0, rng=rng)
    expected = [[1, 0, 0, -2 / 3, 0], [0, 1, 0, 0, 1], [0, 0, 1, 1 / 3, 0], [0, 1, 0, 1 / 3, 0]]
    assert features(columns, 4) == pytest.approx(np.array(expected))


def test_one_wild_cell_does_not_flatten_its_column(rng):
    columns = {"pulse": Column(np.append(rng.normal(70, 10, 999), 1e9))}
    features = fit_features(columns, ["pulse"], kernel="gaussian", landmarks=8, rng=rng)
    assert features(columns, 1000)[:-1, 0].std() > 0.8


def test_moments_add_across_chunks(rng):
    x, weight = rng.normal(size=(20_000, 3)), rng.random(20_000)
    total = Moments.of(x[:123], weight[:123]) + Moments.of(x[123:], weight[123:])
    assert total.gram == pytest.approx(x.T * weight @ x)
    assert total.weight == pytest.approx(weight.sum())


@pytest.mark.parametrize("penalty", [0.0, 2.0])
def test_ridge_agrees_with_least_squares_on_collinear_features(rng, penalty):
    x, y = rng.normal(size=(50, 3))[:, [0, 1, 2, 2]], rng.normal(size=50)
    dense = np.linalg.lstsq(np.vstack([x, np.sqrt(penalty) * np.eye(4)]), np.append(y, [0] * 4))[0]
    assert ridge(x.T @ x, x.T @ y, penalty) == pytest.approx(dense)


def test_the_evidence_finds_each_blocks_penalty(rng):
    x = rng.normal(size=(2000, 120))
    slopes = rng.normal(0, 0.5, size=(100, 1))
    y = rng.normal(x[:, :100] @ slopes)
    block = np.repeat([0, 1], [100, 20])
    penalty = evidence_penalties(x.T @ x, x.T @ y, (y**2).sum(), len(x), block)
    assert penalty[0] == pytest.approx(1 / (slopes**2).mean(), rel=0.15)
    assert penalty[-1] > 1000


@pytest.mark.parametrize("share", [0.0015, 0.3141, 0.9985])
def test_a_threshold_is_found_exactly_even_far_in_a_tail(share):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40_000, 1))
    over = points > np.quantile(points, share)
    target = rng.normal(5.0 * over)

    def residuals(features):
        left = residuals_of(features, target)
        return left.T / left.std() / 5.5

    found = find_boxes(points, np.ones((len(points), 1)), residuals, 1)(points)
    assert found.shape == over.shape
    assert (found != over).sum() <= 2
