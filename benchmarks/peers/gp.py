"""Gaussian-process regression with a Matérn 5/2 kernel, 8 lengthscales and noise."""

import numpy as np

NOISE_VARIANCE = 0.1  # where it is given, and where learning starts


def scikit_learn(**options):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = 1.0 * kernels.Matern(np.ones(8), nu=2.5) + kernels.WhiteKernel(NOISE_VARIANCE)
    return GaussianProcessRegressor(kernel, **options)


def fit_scikit_learn(X, y):
    model = scikit_learn(normalize_y=True).fit(X, y)
    return lambda queries: model.predict(queries, return_std=True)


def botorch_model(X, y):
    """GPyTorch as BoTorch sets it up: double precision, L-BFGS and exact Cholesky solves."""
    import gpytorch
    import torch
    from botorch.models import SingleTaskGP

    model = SingleTaskGP(
        torch.tensor(X),
        torch.tensor(y)[:, None],
        likelihood=gpytorch.likelihoods.GaussianLikelihood(),
        covar_module=gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(ard_num_dims=8)),
    )
    return model, gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)


def fit_gpytorch(X, y):
    import torch
    from botorch.fit import fit_gpytorch_mll

    model, objective = botorch_model(X, y)
    fit_gpytorch_mll(objective)

    @torch.no_grad()
    def predict(queries):
        posterior = model.posterior(torch.tensor(queries), observation_noise=True)
        return posterior.mean.numpy().ravel(), posterior.variance.sqrt().numpy().ravel()

    return predict


def gpytorch_model(X, y):
    """Plain GPyTorch, on the device and in the precision of the tensor X."""
    import gpytorch

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
            self.level = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(
                gpytorch.kernels.MaternKernel(ard_num_dims=8)
            )
            self.kernel.base_kernel.lengthscale, self.kernel.outputscale = 1.0, 1.0
            self.likelihood.noise = NOISE_VARIANCE

        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(self.level(X), self.kernel(X))

        def transform_inputs(self, X):  # which BoTorch's L-BFGS driver calls
            return X

    model = Model().to(X)
    return model, gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)


def gpytorch_evidence(X, y):
    model, objective = gpytorch_model(X, y)
    evidence = objective(model(X), y) * len(y)
    evidence.backward()
    return evidence.item()


def gpytorch_predictions(X, y, queries, learn):
    import torch
    from botorch.optim.fit import fit_gpytorch_mll_scipy

    model, objective = gpytorch_model(X, y)
    if learn:
        fit_gpytorch_mll_scipy(objective)
    with torch.no_grad():
        belief = model.eval().likelihood(model(queries))
        return belief.mean, belief.stddev
