"""Error bars where the noise is itself estimated."""

from scipy import special


def widening(freedom: float) -> float:
    """The factor by which two standard errors hold 95%, given the noise's degrees of freedom."""
    return float(special.stdtrit(max(freedom, 1), special.ndtr(2))) / 2
