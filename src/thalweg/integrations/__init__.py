"""Adapters for other libraries. Each but `scipy` needs the extra of its name."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach(__name__, ["optuna", "scipy", "sklearn", "torch"])
