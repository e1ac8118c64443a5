"""A sampler for Optuna."""

from thalweg.base.extras import needs

with needs("optuna"):
    from thalweg.integrations.optuna.sampler import ThalwegSampler

__all__ = ["ThalwegSampler"]
