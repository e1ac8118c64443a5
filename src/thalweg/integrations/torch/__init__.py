"""`torch.optim` optimisers that train a module through a loss with no gradient."""

from thalweg.base.extras import needs

with needs("torch"):
    from thalweg.integrations.torch.spsa import SPSA
    from thalweg.integrations.torch.variational import Variational

__all__ = ["SPSA", "Variational"]
