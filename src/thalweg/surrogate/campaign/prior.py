"""What a campaign's model assumes, and how its hyperparameters make a kernel.

Variances are relative to that of the interactions. The centres come from simulated campaigns on
published reaction screens, where each could be off by a factor of two at no loss.

Shapes: f features of the encoding, then one for each of r earlier campaigns and of p plates.
"""

import numpy as np

from thalweg.gp.stepwise import Hyperprior
from thalweg.space.encoding import DESCRIBED_SHARE, Encoding
from thalweg.surrogate.campaign.kernel import CampaignKernel

# The logs are factors: on all squared distances, on the main effects, on the bends of their curves,
# and then the variances of what is peculiar to a setting, of noise and of a plate's shift. After
# them come each parameter's relevance, those of descriptors, and each earlier campaign's variance.
DISTANCES, MAIN, BENDS, PECULIAR, NOISE, SHIFT, SHARED = range(7)
CENTRES = (0.0, -0.5, 1.2, -4.5, -4.5, -2.5)
WIDTHS = (0.9, 1.2, 0.6, 1.8, 1.8, 1.5)
IN_RANGES = -9.0, -3.5  # for those two, where settings can be so close that they must agree
RELEVANCE_WIDTH, KIND_WIDTH, COLUMN_WIDTH = 1.0, 1.1, 0.8
NUMBER_RATE, CHOICE_RATE = (
    3.0,
    0.5,
)  # squared distances across every range, and with all options new
# So many options are as soon learned of one by one as through their descriptors.
FEW_OPTIONS, LEAST_SHARE, MOST_SHARE = 12, 0.4, 0.9
# The coefficient of earlier campaigns, all together. With more, one that is opposite costs dear.
LIKENESS, LIKENESS_CENTRE, LIKENESS_WIDTH = 1.3, -0.5, 1.5
INHERITED = 0.6  # of the way from the usual relevances to those that earlier campaigns showed
FARTHEST, LEAST_VARIANCE = 7.0, -18.0  # of a log from its centre; of the log of noise
SHORTEST_STRIDE, LONGEST_STRIDE = 0.04, 0.9


class CampaignPrior:
    """
    Parameters
    ----------
    features
        (n, f), of the samples.

    Attributes
    ----------
    relevances
        Where those of the parameters and their descriptors are among the logs.
    """

    def __init__(self, encoding: Encoding, features: np.ndarray, earlier: int, plates: int) -> None:
        domain, q, parameter = encoding.domain, encoding.lengths, encoding.parameter
        self._numbers, self._earlier, self._plates = q, earlier, plates
        self._listed = domain.size < np.inf
        free = np.minimum(parameter[:q], domain.dim - 1)
        spans = np.where(parameter[:q] < domain.dim, np.ptp(domain.box, axis=0)[free], 1.0)
        self._spans = np.maximum(spans, np.ptp(features[:, :q], axis=0))
        widths = [*WIDTHS, *[RELEVANCE_WIDTH] * (domain.dim + len(domain.fixed_choices))]
        self._sizes = np.full(len(parameter), 1 / domain.dim)
        uses = [(np.arange(len(parameter)), SHARED + parameter)]
        for j in domain.descriptors:
            described = np.flatnonzero((parameter == j) & encoding.described)
            code = np.flatnonzero((parameter == j) & ~encoding.described)
            options = domain.upper[j] - domain.lower[j] + 1
            share = np.clip(options / (options + FEW_OPTIONS), LEAST_SHARE, MOST_SHARE)
            self._sizes[described] *= share / DESCRIBED_SHARE
            self._sizes[code] *= (1 - share) / (1 - DESCRIBED_SHARE)
            first = np.array(len(widths))
            uses += [(code, first), (described, first + 1)]
            uses += [(described, first + 2 + np.arange(len(described)))]
            widths += [KIND_WIDTH] * 2 + [COLUMN_WIDTH] * len(described)
        self.relevances = slice(SHARED, len(widths))
        self._widths = np.array(widths + [LIKENESS_WIDTH] * earlier)
        self._uses = np.zeros((len(parameter), len(self._widths)))  # which logs scale each feature
        for rows, logs in uses:
            self._uses[rows, logs] = 1
        self._rates = np.full(len(parameter), CHOICE_RATE)
        self._rates[:q] = NUMBER_RATE / self._spans**2

    def hyperprior(self, earlier: list[np.ndarray]) -> Hyperprior:
        """Given the logs that `earlier` campaigns have learned."""
        centre = np.zeros(size := len(self._widths))
        centre[:SHARED], centre[self.relevances.stop :] = CENTRES, LIKENESS_CENTRE
        if not self._listed:
            centre[[PECULIAR, NOISE]] = IN_RANGES
        if earlier:
            shown = np.mean([logs[self.relevances] for logs in earlier], axis=0)
            centre[self.relevances] = INHERITED * shown
        lowest = centre - FARTHEST
        lowest[[PECULIAR, NOISE]] = LEAST_VARIANCE
        strides = np.full(size, SHORTEST_STRIDE), np.full(size, LONGEST_STRIDE)
        return Hyperprior(centre, self._widths**-2, lowest, centre + FARTHEST, *strides)

    def kernel(self, logs: np.ndarray) -> CampaignKernel:
        """Its `trend` is for an amplitude of 1."""
        q, r, f = self._numbers, self._earlier, len(self._sizes)
        shared, sizes = np.exp(logs[:SHARED]), self._sizes * np.exp(self._uses @ logs)
        rates, slopes, trend = np.zeros((3, f + r + self._plates))
        rates[:f] = shared[DISTANCES] * self._rates * sizes
        slopes[q:f] = 2 * shared[MAIN] * sizes[q:]  # the square of a code is a half
        slopes[f + r :] = shared[SHIFT]
        if r:
            slopes[f : f + r], trend[f : f + r] = np.exp(logs[-r:]) / r, LIKENESS / r
        heights, bends = shared[MAIN] * sizes[:q], shared[BENDS] / self._spans
        nu = 1.5 if self._listed else 2.5  # only a range can show finer smoothness
        return CampaignKernel(rates, slopes, heights, bends, shared[PECULIAR], nu, trend)

    def gradient(self, by_kernel: np.ndarray, by_noise: float) -> np.ndarray:
        """By the logs, from the kernel's `parameter_gradient`."""
        q, r, f = self._numbers, self._earlier, len(self._sizes)
        rates, slopes = by_kernel[: -2 - q].reshape(2, -1)
        main = np.concatenate([by_kernel[-2 - q : -2], slopes[q:f]])
        gradient = (rates[:f] + main) @ self._uses
        shifts = slopes[f + r :].sum()
        gradient[:SHARED] = rates.sum(), main.sum(), *by_kernel[-2:], by_noise, shifts
        gradient[self.relevances.stop :] = slopes[f : f + r]
        return np.asarray(gradient)
