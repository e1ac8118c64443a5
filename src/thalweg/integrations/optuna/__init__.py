"""A sampler for Optuna, and a reader of its studies."""

from thalweg.base.extras import needs

with needs("optuna"):
    from thalweg.integrations.optuna.reading import read_study
    from thalweg.integrations.optuna.sampler import ThalwegSampler

__all__ = ["ThalwegSampler", "read_study"]
