import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as reference

from thalweg import gp
from thalweg.gp.exact import ExactPosterior, Factorisation

SCALES = np.array([0.7, 1.3, 2.0])
KERNELS = {
    "rbf": gp.RBF(SCALES, 1.7),
    "shared scale": gp.RBF(0.8, 1.7),
    "matern 1/2": gp.Matern(SCALES, 1.7, nu=0.5),
    "matern 3/2": gp.Matern(SCALES, 1.7, nu=1.5),
    "matern 5/2": gp.Matern(SCALES, 1.7),
    "rational": gp.RationalQuadratic(SCALES, 1.7, alpha=0.6),
    "periodic": gp.Periodic(SCALES, 1.7, period=SCALES[::-1] + 1),
    "shared period": gp.Periodic(1.2, 1.7, period=2.5),
    "linear": gp.Linear(SCALES, 1.7, centre=0.3),
    "quadratic": gp.Quadratic(0.4),
    "framed quadratic": gp.Quadratic(0.4, frame=(SCALES / 3, SCALES)),
    "sum": gp.Matern(SCALES, 1.7) + gp.Quadratic(0.2) + gp.Constant(0.5),
    "product": 2 * gp.RBF(SCALES) * gp.Periodic(period=2.0) * gp.Linear(),
    "columns": (gp.Matern([0.5, 2.0]) + gp.Linear()).on([2, 0]) * gp.RBF().on(1),
}
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
rng = np.random.default_rng(0)
A, B, W = rng.normal(size=(5, 3)), rng.normal(size=(9, 3)), rng.normal(size=(5, 9))


def differences(function, x, step=1e-6):
    """Derivatives along x's last axis, stacked last."""
    steps = step * np.eye(x.shape[-1])
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in steps], axis=-1)


def assert_parameter_gradient(kernel, A, B, W):
    values = list(kernel.hyperparameters.values())
    ends = np.cumsum([value.size for value in values])

    def total(logs):
        pieces = zip(np.split(np.exp(logs), ends), values, strict=False)
        return np.sum(W * kernel.with_hyperparameters(p.reshape(v.shape) for p, v in pieces)(A, B))

    expected = differences(total, np.log(np.hstack(values)))
    assert_allclose(kernel.gram(A, B).parameter_gradient(W), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (gp.RBF(SCALES, 2.0), 2.0 * reference.RBF(SCALES)),
        *[(gp.Matern(SCALES, nu=nu), reference.Matern(SCALES, nu=nu)) for nu in (0.5, 1.5, 2.5)],
        (gp.RationalQuadratic(0.7, alpha=3.0), reference.RationalQuadratic(0.7, 3.0)),
        (gp.Linear() + gp.Constant(3.0), reference.DotProduct(2.0)),
        (gp.Quadratic(), reference.DotProduct(1.0) ** 2),
    ],
)
def test_values_equal_scikit_learn(ours, theirs):
    assert_allclose(ours(A, B), theirs(A, B), atol=1e-13)


def test_periodic_is_a_product_over_inputs():
    factors = [reference.ExpSineSquared(SCALES[k], 2.0)(A[:, [k]], B[:, [k]]) for k in range(3)]
    assert_allclose(gp.Periodic(SCALES, period=2.0)(A, B), np.prod(factors, axis=0), atol=1e-13)


def test_categorical_counts_mismatches():
    kernel, P, Q = gp.Categorical(SCALES, 2.0), np.round(A), np.round(B)
    assert_allclose(kernel(P, Q), 2 * np.exp(-((P[:, None] != Q) / SCALES).sum(-1)))
    assert_parameter_gradient(kernel, P, Q, W)


@each_kernel
def test_parameter_gradient(kernel):
    assert_parameter_gradient(kernel, A, B, W)
    assert_parameter_gradient(kernel, A, A, W[:, :5])


@each_kernel
def test_derivatives_by_the_inputs(kernel):
    def gradient(A):
        return kernel.gram(A, B).input_gradient(W)

    derivatives, jacobian = kernel.derivatives(A, B), differences(lambda A: kernel(A, B), A)
    assert_allclose(derivatives.jacobian, jacobian, atol=1e-7)
    assert_allclose(gradient(A), np.einsum("ij,ijk->ik", W, jacobian), atol=1e-6)
    assert_allclose(derivatives.hessian(W), differences(gradient, A), atol=1e-6)


@pytest.mark.parametrize("name", ["rbf", "shared scale", "matern 1/2", "matern 3/2", "matern 5/2"])
@pytest.mark.parametrize("distance", [1e5, 1e9, 1e30])
def test_a_far_first_point_changes_nothing_for_the_others(name, distance):
    near, far = (KERNELS[name].gram(A, points) for points in (B, np.r_[[[distance] * 3], B]))
    padded = np.c_[np.ones(5), W]
    assert_allclose(far.matrix[:, 1:], near.matrix, atol=1e-14)
    assert_allclose(far.parameter_gradient(padded), near.parameter_gradient(W), atol=1e-12)
    assert_allclose(far.input_gradient(padded), near.input_gradient(W), atol=1e-12)


@pytest.mark.parametrize("name", ["matern 5/2", "rational"])
def test_parameter_gradient_of_two_distant_clusters(name):
    points = B + 1e10 * (np.arange(9) % 2)[:, None]
    assert_parameter_gradient(KERNELS[name], points, points, W.T @ W)


@each_kernel
def test_diagonal_and_its_gradient(kernel):
    assert_allclose(kernel.diagonal(A), np.diag(kernel(A)))
    assert_allclose(kernel.diagonal_gradient(A) + 0 * A, differences(kernel.diagonal, A), atol=1e-7)


@each_kernel
def test_derivatives_of_the_posterior(kernel):
    posterior = ExactPosterior(Factorisation(kernel, B, 0.1), W[0], amplitude=None)
    mean, std, mean_gradient, std_gradient = posterior.predict_with_gradients(A)
    assert_allclose((mean, std), posterior.predict(A))
    assert_allclose(posterior.mean_gradient(A), mean_gradient)
    assert_allclose(mean_gradient, differences(posterior.mean, A), atol=1e-6)
    assert_allclose(std_gradient, differences(lambda Q: posterior.predict(Q)[1], A), atol=1e-6)
    assert_allclose(posterior.mean_hessian(A), differences(posterior.mean_gradient, A), atol=1e-6)


class OnlyGram(gp.Kernel):
    """A user's kernel, with no more than is required."""

    def __init__(self):
        self.variance = 1.7

    def gram(self, A, B):
        return KERNELS["rbf"].gram(A, B)


@pytest.mark.parametrize("amplitude", [None, 2.0])
@pytest.mark.parametrize("kernel", [*KERNELS.values(), OnlyGram()], ids=[*KERNELS, "own"])
def test_many_outputs_equal_one_at_a_time(kernel, amplitude):
    factorisation, Y = Factorisation(kernel, B, 0.1), W.T[:, :4] * [1, 1e-6, 1e6, 3]
    many = ExactPosterior(factorisation, Y, amplitude)
    ones = [ExactPosterior(factorisation, y, amplitude) for y in Y.T]

    def pointwise(posterior):
        hessian = [] if isinstance(kernel, OnlyGram) else [posterior.mean_hessian(A)]
        gradients = *posterior.predict_with_gradients(A), *posterior.predict_with_gradients(A[:1])
        rest = *posterior.predict(A), *posterior.leave_one_out(), posterior.mean_gradient(A)
        return posterior.weights, *gradients, *rest, *hessian

    for together, *apart in zip(*map(pointwise, [many, *ones]), strict=True):
        assert_allclose(together, np.stack(apart, axis=1), rtol=1e-8, atol=1e-20, strict=True)
    assert_allclose(many.cov(A), np.stack([one.cov(A) for one in ones], axis=2), strict=True)
    for name in ("amplitude", "misfit"):
        assert_allclose(getattr(many, name), [getattr(one, name) for one in ones], strict=True)
    for name in ("log_evidence", "sensitivity"):
        assert_allclose(getattr(many, name), sum(getattr(one, name) for one in ones))


@each_kernel
def test_tensors_give_the_same_derivatives(kernel):
    torch = pytest.importorskip("torch")

    def everything(A, B, W):
        gram = kernel.gram(A, B)
        hessian = kernel.derivatives(A, B).hessian(W)
        return gram.matrix, gram.input_gradient(W), gram.parameter_gradient(W), hessian

    tensors = map(torch.tensor, (A, B, W))
    for actual, expected in zip(everything(*tensors), everything(A, B, W), strict=True):
        assert_allclose(np.asarray(actual), expected, atol=1e-11)


def test_integer_points_and_lists_are_real_numbers():
    assert_allclose(gp.RBF(2.5)(np.array([0, 1]), [[1]]), [[np.exp(-0.08)], [1.0]])


def test_gradient_survives_inputs_far_from_the_origin():
    kernel = KERNELS["matern 5/2"]
    far = kernel.gram(A + 1e7, B + 1e7).parameter_gradient(W)
    assert_allclose(far, kernel.gram(A, B).parameter_gradient(W), atol=1e-7)
