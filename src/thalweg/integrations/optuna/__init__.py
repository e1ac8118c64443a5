"""A sampler and a pruner for Optuna, and a reader of its studies."""

from thalweg.base.extras import needs

with needs("optuna"):
    from thalweg.integrations.optuna.pruner import ThalwegPruner
    from thalweg.integrations.optuna.reading import read_study
    from thalweg.integrations.optuna.sampler import ThalwegSampler

__all__ = ["ThalwegPruner", "ThalwegSampler", "read_study"]
