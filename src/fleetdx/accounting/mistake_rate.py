"""What mistakes cost for each unit of risk, from a sample that may hold few mistakes or none.

The sample's mistakes are taken as a Poisson count, and Bayes' rule is worked on a grid of rates. Before
the period's own sample is read, its rate is probably near that of the months around it, and theirs may be
near what the model expects. Either may be far off, so enough mistakes overrule both.
"""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.ledger.sums import Moments

_POINTS, _LOWEST = 300, 1e-7  # of the grid, as a share of its highest rate
_LOG_RATES = np.linspace(np.log(_LOWEST), 0, _POINTS)
_NEGLIGIBLE = 1e-12
_TAIL = 0.02  # on each side; under 2.5%, since mistakes of unequal sizes are only nearly a Poisson count


class Likeness(NamedTuple):
    """With this `chance`, one rate is near another: their logarithms are about `spread` apart."""

    chance: float
    spread: float


_TO_THE_MODEL = Likeness(0.5, 1.0)
_TO_OTHER_MONTHS = Likeness(0.95, 0.15)


class Interval(NamedTuple):
    low: float
    best: float
    high: float


class Checks(NamedTuple):
    """A sample's weighted sums, and the rate that the model claims for the cases that it was drawn from."""

    cases: float = 0.0
    risk: float = 0.0
    amounts: Moments = Moments()
    claim: float = 0.0

    @property
    def rate(self) -> float:
        return max(0.0, self.amounts.total) / self.risk if self.cases else 0.0

    def mistake(self, usual: float) -> float:
        """What one mistake adds to `cases * rate`. One of the `usual` size joins those that were found."""
        if not self.cases:
            return usual
        scatter = (self.amounts.squares - self.amounts.total**2 / self.cases) * (self.cases / self.risk) ** 2
        return (max(0.0, scatter) + usual**2) / (self.cases * self.rate + usual)

    def likelihood(self, rates: Floats, mistake: float) -> Floats:
        logs = self.cases * (self.rate * np.log(rates) - rates) / mistake
        likelihood: Floats = np.exp(logs - logs.max())
        return likelihood


def mistake_rate(own: Checks, around: Checks, usual: float) -> Interval:
    """`usual` is the rate if every case had a usual mistake. The interval does not trust the model."""
    highest = 2 * max(usual, own.rate, around.rate)
    rates, mistake = highest * np.exp(_LOG_RATES), around.mistake(usual)
    vague = _normalised(np.sqrt(rates))  # Jeffreys' prior
    elsewhere = around.likelihood(rates / _change(own, around, mistake), mistake)
    # Many audits leave only a few points of the grid in question, so the last step has a finer one.
    possible = np.flatnonzero(own.likelihood(rates, own.mistake(mistake)) > _NEGLIGIBLE)
    first, last = rates.take([possible[0] - 1, possible[-1] + 1], mode="clip")
    fine = np.geomspace(first, last, _POINTS)
    here = own.likelihood(fine, own.mistake(mistake))

    def quantiles(before: Floats, *shares: float) -> list[float]:
        prior = _mixed(_DRIFT @ _normalised(before * elsewhere), vague, _TO_OTHER_MONTHS)
        return _quantiles(_normalised(np.interp(fine, rates, prior) * here), fine, shares)

    claim = np.clip(np.log(max(own.claim / highest, _LOWEST)), None, 0)
    (best,) = quantiles(_mixed(_near(claim, _TO_THE_MODEL), vague, _TO_THE_MODEL), 0.5)
    low, high = quantiles(vague, _TAIL, 1 - _TAIL)
    return Interval(min(low, best), best, max(high, best))


def _change(own: Checks, around: Checks, mistake: float) -> float:
    """The period's rate over that around it, if the model overlooks as much in both."""
    if not around.cases:
        return 1.0
    overlooked = max(around.rate - around.claim, mistake / around.cases)
    return (own.claim + overlooked) / (around.claim + overlooked)


def _near(log_rate: float, likeness: Likeness) -> Floats:
    return _normalised(np.exp(-0.5 * ((_LOG_RATES - log_rate) / likeness.spread) ** 2))


def _mixed(near: Floats, vague: Floats, likeness: Likeness) -> Floats:
    return likeness.chance * near + (1 - likeness.chance) * vague


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum()
    return shares


def _quantiles(chances: Floats, rates: Floats, shares: tuple[float, ...]) -> list[float]:
    found: list[float] = np.interp(shares, chances.cumsum() - chances / 2, rates).tolist()
    return found


_DRIFT = np.stack([_near(log_rate, _TO_OTHER_MONTHS) for log_rate in _LOG_RATES], axis=1)
