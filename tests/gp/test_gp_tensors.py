import numpy as np
import pytest
from numpy.testing import assert_allclose

from thalweg import gp

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

rng = np.random.default_rng(3)
X, QUERIES = rng.random((60, 2)), rng.random((6, 2))
Y = np.sin(5 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=60)
KERNEL = gp.Matern([0.4, 0.9]) * gp.Periodic(period=3.0).on(0) + gp.Categorical(variance=0.01)
MODELS = {
    "condition": gp.GaussianProcess(KERNEL, noise=np.full(60, 0.1), mean=0.5).condition,
    "fit": gp.GaussianProcess().fit,
    "trend": gp.GaussianProcess(gp.RBF(), mean="linear").fit,
    "inducing": gp.GaussianProcess(gp.Matern(0.5), noise=0.1, inducing=X[:20]).condition,
}


def everything(posterior, queries):
    return [
        *posterior.predict(queries),
        *posterior.predict_with_gradients(queries),
        *posterior.leave_one_out(),
        posterior.cov(queries),
        posterior.sample(queries, 2, rng=0),
        posterior.mean_hessian(queries),
        posterior.add([0.5, 0.5], 1.0, err=0.1).mean(queries),
    ]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-6), (torch.float32, 3e-2)])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_tensors_stay_tensors_and_agree_with_numpy(model, dtype, tolerance, device):
    inputs, values, queries = (torch.tensor(a, dtype=dtype, device=device) for a in (X, Y, QUERIES))
    posterior, expected = model(inputs.requires_grad_(), values), model(X, Y)
    assert posterior.log_evidence == pytest.approx(expected.log_evidence, rel=tolerance)
    pairs = zip(everything(posterior, queries), everything(expected, QUERIES), strict=True)
    for actual, wanted in pairs:
        assert (actual.dtype, actual.device) == (dtype, inputs.device)
        assert_allclose(actual.cpu().numpy(), wanted, atol=tolerance * np.abs(wanted).max())


def test_single_precision_fits_exact_values():
    x = torch.linspace(0, 1, 400)
    posterior = gp.GaussianProcess().fit(x, torch.sin(6 * x))
    queries = np.linspace(0, 1, 1500)
    assert_allclose(posterior.mean(queries).numpy(), np.sin(6 * queries), atol=5e-3)


def test_inducing_points_are_chosen_among_tensors():
    process = gp.GaussianProcess(gp.Matern(0.5), noise=0.1, inducing=30)
    mean = process.condition(torch.tensor(X), Y).mean(QUERIES[::-1])
    assert_allclose(mean.numpy(), process.condition(X, Y).mean(QUERIES)[::-1], atol=1e-8)
