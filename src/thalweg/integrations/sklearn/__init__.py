"""A hyperparameter search and a Gaussian-process regressor for scikit-learn."""

from thalweg.base.extras import needs

with needs("sklearn"):
    from thalweg.integrations.sklearn.regressor import GPRegressor
    from thalweg.integrations.sklearn.search import ThalwegSearchCV

__all__ = ["GPRegressor", "ThalwegSearchCV"]
