"""The words and numbers of a calibration or a fit."""

import math

import numpy as np

from thalweg.newton.fits.assembly import change_in_words
from thalweg.plot.fitted import Fitted
from thalweg.plot.scales import number, rounded
from thalweg.surrogate.prediction import MAX_PARAMETERS

MOST_OBSERVATIONS = 200  # that are listed
MOST_CHANGES = 10  # that the data do not determine
# σ is too large if χ² is this unlikely to be so low, and under this share of its mean.
UNLIKELY, TOO_LOW = 1e-3, 0.5


def goal(fitted: Fitted) -> str:
    fit = fitted.fit
    if fitted.result is not fit:
        return "Calibrating a simulator"
    if fit is None or not fit.curve:
        return "Minimising a negative log density"
    return "Fitting a curve by least squares" if fit.curve.model else "Minimising a sum of squares"


def facts(fitted: Fitted) -> list[tuple[str, str, str]]:
    """The headline figures that a fit has beyond those of a run."""
    fit, series, cards = fitted.fit, fitted.series, []
    if fit is not None and fit.dof > 0:
        freedom = f"{fit.dof:,} degree{'s' * (fit.dof > 1)} of freedom"
        if not fit.sigma_estimated:
            chance = "< 0.0001" if fit.p_value < 1e-4 else f"= {fit.p_value:.2g}"
            cards.append(("Reduced χ²", f"{fit.reduced_chi2:.3g}", f"{freedom}, p {chance}"))
        elif series and all(each.scaled for each in series):
            sizes = [f(np.concatenate([each.sigma for each in series])) for f in (np.min, np.max)]
            cards.append(("Estimated σ", " to ".join(dict.fromkeys(map(rounded, sizes))), freedom))
    if series:
        count, missing = (
            sum(len(getattr(s, part)) for s in series) for part in ("rows", "missing")
        )
        remarks = [f"in {len(series):,} curves"] * (len(series) > 1)
        remarks += [f"{missing:,} missing"] * bool(missing)
        name = "Observations" if fitted.has_observations else "Residuals"
        cards.append((name, f"{count:,}", ", ".join(remarks)))
    if fitted.result is fit:
        if not fit.curve and math.isfinite(fit.fun):
            cards.append(("Least value", number(fit.fun), "of the negative log density"))
        if math.isfinite(fit.log_evidence):
            cards.append(("Log evidence", number(fit.log_evidence), "by the Gaussian"))
        cards.append(("Calls", f"{fit.nfev:,}", f"in {fit.nit:,} step{'s' * (fit.nit != 1)}"))
    return cards


def warnings(fitted: Fitted) -> list[tuple[str, str]]:
    """What the reader must know before using the numbers, each as a headline and the rest."""
    fit, found = fitted.fit, []
    if fit is None or not (fitted.varied or (fit.std == 0).all()):
        why = "There have been too few runs." if fit is None else "The message above says why."
        return [("The parameters' errors are not known.", why)]
    if fitted.poor:
        why = fitted.pattern or "the residuals are larger than σ allows: the model or σ is wrong"
        rest = "The errors, intervals and band assume a good fit, so they mean little here."
        if fitted.result is not fit and not fitted.result.success:
            rest += " The search has not converged, so a better fit may yet be found."
        found.append(("The fit is poor.", f"{sentence(why)} {rest}"))
    elif fit.p_value > 1 - UNLIKELY and fit.reduced_chi2 < TOO_LOW:
        why = "If the data are real, σ is too large, and so are the parameters' errors."
        found.append(("The fit is closer than σ allows.", why))
    if changes := [*map(change_in_words, fit.undetermined)]:
        more = len(changes) - MOST_CHANGES
        listed = "; ".join(changes[:MOST_CHANGES]) + f"; and {more:,} more" * (more > 0)
        rest = "Other values fit about as well. Fix a parameter, or add data or a prior."
        found.append((f"The data do not determine {listed}.", rest))
    return found + [("A profile is in doubt.", sentence(text)) for text in fitted.cautions]


def sentence(text: str, names: tuple[str, ...] = ()) -> str:
    """With a capital, unless it starts with one of the `names`."""
    named = text.partition(" ")[0].rstrip(":,") in names
    return (text if named else text[:1].upper() + text[1:]) + "."


def parameter_table(fitted: Fitted) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """The header, and the class and cells of each of the first 1,000 parameters."""
    assert fitted.fit is not None
    estimates = map(fitted.estimate, range(min(fitted.fit.x.size, MAX_PARAMETERS)))
    lines = [("", [e.name, str(e), *e.ends(), e.remark]) for e in estimates]
    return ["parameter", "value ± standard error", "95% from", "to", "remark"], lines


def observation_table(fitted: Fitted) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """The header, and the class and cells of the observations furthest from the fit."""
    series, several, lines = fitted.series, len(fitted.series) > 1, []
    misses = -abs(np.concatenate([each.residuals for each in series]))
    worst = np.argpartition(misses, min(MOST_OBSERVATIONS, len(misses)) - 1)[:MOST_OBSERVATIONS]
    starts = np.cumsum([0, *(len(each.rows) for each in series)])
    for flat in worst[misses[worst].argsort(kind="stable")].tolist():
        own = series[j := starts.searchsorted(flat, "right") - 1]
        i = flat - starts[j]
        numbers = [own.observed[i], *[own.fitted[i]] * fitted.has_observations, own.sigma[i]]
        cells = [*[own.name] * several, own.places.text(own.rows[i]), *map(number, numbers)]
        lines.append(("", [*cells, f"{own.residuals[i]:.3g}"]))
    places = series[0].places
    at = "position" if places.kind == "fitted" else places.name or "at"
    values = ["observed", "fitted"] if fitted.has_observations else ["value"]
    residual = "residual / σ" if all(each.scaled for each in series) else "residual"
    return [*["curve"] * several, at, *values, "σ", residual], lines
