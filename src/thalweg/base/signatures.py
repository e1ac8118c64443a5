"""What a user's function takes."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature(function: Callable[..., Any]) -> inspect.Signature:
        """Annotations stay text: they may name a type that only a type checker imports."""
        return inspect.signature(function, annotation_format=Format.STRING)

else:
    signature = inspect.signature
