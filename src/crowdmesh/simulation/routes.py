"""Where a simulated person goes on the ground, and when they step."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicHermiteSpline

from crowdmesh.arrays import Floats

Action = Literal["walk", "pause", "stand", "turn", "run", "wave", "punch", "jump"]
"""To `pause` is to walk, stop and walk on. To `turn` is to walk round a sharp corner."""
ACTIONS: tuple[Action, ...] = get_args(Action)

STAY_SECONDS = 7.0
"""Whoever acts on the spot stands there for this long before and after their `moment`, and walks there and away."""
_STAYS = {"pause": 0.7} | dict.fromkeys(["stand", "wave", "punch", "jump"], STAY_SECONDS)
_KNOT_SECONDS = 0.1
_SPEEDING_UP_SECONDS = 1.4
_CORNER_SECONDS = 2.0
_MARGIN_SECONDS = 2.0
"""More than a stride: a foot is on its way between places that the person passes earlier and later."""


def smoothstep(x: Floats) -> Floats:
    x = x.clip(0, 1)
    return x * x * (3 - 2 * x)


@dataclass(frozen=True)
class Route:
    action: Action
    moment: float
    """The time of the pause, the corner, the top of a jump or the end of a punch."""
    curve: CubicHermiteSpline
    """Seconds to x and y in metres, the heading in radians from x towards y, and the count of strides."""

    def time_of(self, strides: Floats) -> Floats:
        return np.asarray(np.interp(strides, self.curve.c[-1, :, 3], self.curve.x[:-1]))


def random_route(
    action: Action, spot: Floats, heading: float, height: float, moment: float, span: tuple[float, float],
    rng: np.random.Generator,
) -> Route:  # fmt: skip
    """A route for the seconds of `span` that passes `spot` (2,) at `moment`, for someone `height` metres tall."""
    before, after = (int((abs(end - moment) + _MARGIN_SECONDS) / _KNOT_SECONDS) for end in span)
    since = np.arange(-before, after + 1) * _KNOT_SECONDS
    pace = rng.uniform(2.6, 3.6) if action == "run" else rng.triangular(0.8, 1.3, 1.8)
    speed = pace * smoothstep((abs(since) - _STAYS.get(action, -np.inf)) / _SPEEDING_UP_SECONDS)
    turning = speed * rng.uniform(0, 0.12) * np.sin(rng.uniform(0.3, 0.8) * since + rng.uniform(0, 2 * np.pi))
    if action == "turn":
        corner = smoothstep(1 - abs(since) / (_CORNER_SECONDS / 2))
        turning += rng.choice([-1, 1]) * rng.uniform(1.2, 2.2) * corner / (_CORNER_SECONDS / 2)
        speed *= 1 - 0.35 * corner
    # Strides a second. People keep the ratio of a step's length to the rate of steps as their speed changes.
    cadence = 1.1 * np.sqrt(np.hypot(speed, 0.3 * pace) / height)

    def integral(rate: Floats, at_moment: Floats | float) -> Floats:
        total: Floats = cumulative_trapezoid(rate, dx=_KNOT_SECONDS, axis=0, initial=0)
        return np.asarray(total - total[before] + at_moment)

    headings = integral(turning, heading)
    rates = np.c_[speed * np.cos(headings), speed * np.sin(headings), turning, cadence]
    values = integral(rates, np.r_[spot, heading, rng.random()])
    return Route(action, moment, CubicHermiteSpline(moment + since, values, rates))
