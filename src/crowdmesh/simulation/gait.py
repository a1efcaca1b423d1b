"""A body that follows a route. The feet are set down first, and the legs are solved to reach them.

Inside, lengths are in standing heights, and axes are the body's at rest: y up, z ahead and x to the left.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator
from scipy.special import logsumexp

from crowdmesh.arrays import Bools, Floats
from crowdmesh.body.articulation import MIRROR, articulation
from crowdmesh.body.model import mannequin
from crowdmesh.geometry.rotations import rotate, rotation_vector
from crowdmesh.scene.records import Bodies
from crowdmesh.simulation.legs import Leg
from crowdmesh.simulation.poses import Limbs, arm_angles, turn_about
from crowdmesh.simulation.routes import STAY_SECONDS, Route, smoothstep

GRAVITY = 9.81

_WORLD_FROM_UPRIGHT = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
_SIDES = np.array([1, -1])
_PHASES = np.array([0, 0.5])
_AS_LEFT = np.stack([np.ones(3), MIRROR])
_HALF_TRACK, _TOE_OUT = 0.05, 0.14
_CROUCH, _TIPTOE_RISE, _TIPTOE_PITCH = 0.12, 0.045, 0.7
_REPEAT_SECONDS = 4.0
"""Between jumps, waves or punches."""


@dataclass(frozen=True)
class _Gait:
    """Phases are shares of a stride, from the moment when the hips pass over the foot."""

    flat: tuple[float, float]
    """The heel rises, and the toes come down again."""
    swing: tuple[float, float]
    """The toes leave the ground, and the heel strikes it."""
    pitch: PchipInterpolator
    """Of the foot in a full stride, with the toes down."""
    lift: PchipInterpolator
    lateness: float
    """Above 1, the foot trails before it swings forward."""
    stride: float
    """A full one."""
    lean: float
    elbow: float
    arm_swing: float


_WALK = _Gait(
    flat=(0.13, 0.89),
    swing=(0.41, 0.79),
    pitch=PchipInterpolator([0, 0.13, 0.29, 0.41, 0.47, 0.61, 0.77, 0.89, 1], [0, 0, 0.36, 0.95, 1, 0.3, -0.33, 0, 0]),
    lift=PchipInterpolator([0, 0.41, 0.5, 0.64, 0.79, 1], [0, 0, 0.008, 0.002, 0, 0]),
    lateness=1,
    stride=0.82,
    lean=0.04,
    elbow=0.35,
    arm_swing=0.33,
)
_RUN = _Gait(
    flat=(0.03, 0.95),
    swing=(0.18, 0.905),
    pitch=PchipInterpolator([0, 0.03, 0.18, 0.38, 0.6, 0.87, 0.95, 1], [0, 0, 0.85, 1.65, 0.8, -0.2, 0, 0]),
    lift=PchipInterpolator([0, 0.18, 0.28, 0.42, 0.62, 0.81, 0.905, 1], [0, 0, 0.085, 0.12, 0.055, 0.04, 0, 0]),
    lateness=1.2,
    stride=1.3,
    lean=0.14,
    elbow=1.5,
    arm_swing=0.55,
)


@dataclass(frozen=True)
class Actor:
    route: Route
    height: float
    shape: Floats
    jump_height: float
    """Of the lowest point, in metres."""

    def spots(self, times: Floats) -> Floats:
        """(T, 3): the point on the ground under the pelvis, in the world frame."""
        x, y, heading, strides = self.route.curve(times).T
        sway = 0.011 * self._effort(times) * np.cos(2 * np.pi * (strides - 0.06)) * (self._gait is _WALK)
        back = 0.04 * self._crouch(times)
        left, ahead = self.height * sway, -self.height * back
        cos, sin = np.cos(heading), np.sin(heading)
        return np.stack([x + ahead * cos - left * sin, y + ahead * sin + left * cos, 0 * x], axis=1)

    def act(self, times: Floats) -> tuple[Bodies, Bools, Bools]:
        """Bodies (T,) in the world frame, which of their feet (T, 2) are planted, and which (T,) are in the air."""
        joints, leg, gait = articulation(mannequin()), self._leg, self._gait
        _, _, heading, strides = self.route.curve(times).T
        effort, crouch, cycle = self._effort(times), self._crouch(times), 2 * np.pi * strides
        ankles, feet, bearings, planted, touching = self._feet(times, strides)

        twist, lean = effort * np.sin(cycle), gait.lean * effort + 0.75 * crouch
        root = turn_about("y", heading + 0.09 * twist) @ turn_about("x", 0.6 * lean)
        root = root @ turn_about("z", 0.04 * effort * np.cos(cycle + 0.5))
        arms, shoulder_turn = self._arms(times, twist, crouch)
        chest = turn_about("y", heading - 0.06 * twist + shoulder_turn) @ turn_about("x", lean)
        head = turn_about("y", heading + 0.15 * np.sin(0.9 * times + 40 * self.height)) @ turn_about("x", 0.4 * lean)

        pelvis = self.spots(times) @ _WORLD_FROM_UPRIGHT / self.height
        apart = ankles - pelvis[:, None] - (leg.hip * _AS_LEFT) @ root.mT
        reachable = apart[..., 1] + np.sqrt((0.998 * leg.length) ** 2 - apart[..., 0] ** 2 - apart[..., 2] ** 2)
        wanted = self._hip_level(strides, effort) + self._jump(times)
        pelvis[:, 1] = -0.003 * logsumexp(np.c_[wanted, reachable] / -0.003, axis=1)

        mirror = _AS_LEFT[..., None] * root.mT[:, None]
        knee_axes = turn_about("y", (bearings + heading[:, None]) / 2)[..., 0] * _SIDES[:, None]
        legs = leg.angles(rotate(mirror, ankles - pelvis[:, None]), mirror @ feet, rotate(mirror, knee_axes))
        sides = np.concatenate([legs, arm_angles(joints, arms)], axis=-1).reshape(len(times), -1)
        angles = np.c_[rotation_vector(root.mT @ chest), rotation_vector(chest.mT @ head), sides]
        pose = joints.pose(_WORLD_FROM_UPRIGHT @ root, joints.limited(angles))
        shape, height = np.tile(self.shape, (len(times), 1)), np.full(len(times), self.height)
        return (
            Bodies(pose, shape, height, pelvis @ _WORLD_FROM_UPRIGHT.T * self.height),
            planted,
            ~touching[:, 0] & ~touching[:, 1],
        )

    @property
    def _gait(self) -> _Gait:
        return _RUN if self.route.action == "run" else _WALK

    @cached_property
    def _leg(self) -> Leg:
        return Leg.of(self.shape)

    @cached_property
    def _roll(self) -> Floats:
        """The mannequin rests with its legs apart. Its feet roll as they come under it."""
        x, y, _ = self._leg.thigh + self._leg.shin
        return turn_about("z", np.asarray((x + self._leg.hip[0] - _HALF_TRACK) / y))

    def _effort(self, times: Floats) -> Floats:
        """The length of a stride over that of a full one."""
        east, north, _, cadence = self.route.curve(times, 1).T
        return np.asarray(np.hypot(east, north) / cadence / self.height / self._gait.stride)

    def _feet(self, times: Floats, strides: Floats) -> tuple[Floats, Floats, Floats, Bools, Bools]:
        """Each ankle joint (T, 2, 3), the turn of a left foot to each foot, its bearing, and if it is still or down."""
        gait, leg = self._gait, self._leg
        count, phase = np.divmod(strides[:, None] - _PHASES, 1)
        start, end = (self._footprints(count + _PHASES + step) for step in (0, 1))
        length = np.linalg.norm(end - start, axis=-1)
        size, stepping = length / gait.stride, length > 0
        swing = ((phase - gait.swing[0]) / (gait.swing[1] - gait.swing[0])).clip(0, 1)
        x, z, bearing = np.moveaxis(start + smoothstep(swing**gait.lateness)[..., None] * (end - start), -1, 0)

        jump = self._jump(times)[:, None]
        tiptoe = _TIPTOE_PITCH * smoothstep((jump / _TIPTOE_RISE + 1) / 2) * self._jumping(times)[:, None]
        pitch, flight = gait.pitch(phase) * np.minimum(size, 1.1) + tiptoe, (jump - _TIPTOE_RISE).clip(0)
        tilt = turn_about("x", pitch) @ self._roll
        pivot = np.where(pitch[..., None] > 0, leg.toe, leg.heel)
        ahead = (pivot @ self._roll.T - rotate(tilt, pivot))[..., 2]
        depths = -tilt[..., 1, :] @ leg.outline.T
        front, back = (depths[..., half].max(axis=-1) for half in (leg.outline[:, 2] > 0.03, leg.outline[:, 2] <= 0.03))
        # In the swing the larger of the two is rounded off, which also lifts the foot clear.
        clearance = 0.016 * smoothstep(size * 6) * np.sin(np.pi * swing) ** 2
        y = (front + back) / 2 + np.hypot((front - back) / 2, clearance) + gait.lift(phase) * size + flight

        ankles = np.stack([x + ahead * np.sin(bearing), y, z + ahead * np.cos(bearing)], axis=-1)
        feet = turn_about("y", bearing) @ (_AS_LEFT[..., None] * tilt)
        planted = ~(stepping & (phase > gait.flat[0]) & (phase < gait.flat[1])) & (tiptoe == 0)
        return ankles, feet, bearing, planted, ~(stepping & (swing > 0) & (swing < 1)) & (flight == 0)

    def _footprints(self, strides: Floats) -> Floats:
        """x, z and bearing (T, 2, 3) of the left and the right foot when it is flat, at these counts (T, 2)."""
        x, y, heading, _ = np.moveaxis(self.route.curve(self.route.time_of(strides)), -1, 0)
        left = _HALF_TRACK * _SIDES
        place = y / self.height + left * np.cos(heading), x / self.height - left * np.sin(heading)
        return np.stack([*place, heading + _TOE_OUT * _SIDES], axis=-1)

    def _hip_level(self, strides: Floats, effort: Floats) -> Floats:
        leg, gait = self._leg, self._gait
        standing = 0.997 * leg.length - (leg.outline @ self._roll.T)[:, 1].min() - leg.hip[1]
        if gait is _WALK:
            return np.asarray(standing - effort**2 * (0.003 + 0.028 * np.sin(2 * np.pi * (strides - 0.025)) ** 2))
        # A runner's hips fall freely from toe-off to heel strike, and spring back in between.
        seconds = 1 / float(self.route.curve(self.route.moment, 1)[3])
        knots = np.array([gait.swing[0], gait.swing[1] - 0.5, gait.swing[0] + 0.5])
        rate = GRAVITY / self.height * seconds**2 * (knots[1] - knots[0]) / 2
        bounce = CubicHermiteSpline(knots, np.zeros(3), [rate, -rate, rate], extrapolate="periodic")
        return np.asarray(standing - 0.03 + bounce(strides))

    def _since_moment(self, times: Floats) -> Floats:
        """Seconds from the nearest jump, wave or punch. There is none on the way there and away."""
        since, most = times - self.route.moment, int(STAY_SECONDS / _REPEAT_SECONDS - 0.5)
        return np.asarray(since - _REPEAT_SECONDS * np.rint(since / _REPEAT_SECONDS).clip(-most, most))

    @cached_property
    def _jump_curve(self) -> CubicHermiteSpline:
        """The rise of the hips, by seconds from the top. Landing is take-off backwards."""
        speed = np.sqrt(2 * GRAVITY * self.jump_height)
        flight, push = speed / GRAVITY, min(2 * (_CROUCH + _TIPTOE_RISE) * self.height / speed, 0.4)
        knots = np.cumsum([0, flight, push, 0.5])
        rises = [_TIPTOE_RISE + self.jump_height / self.height, _TIPTOE_RISE, -_CROUCH, 0]
        return CubicHermiteSpline(knots, rises, [0, -speed / self.height, 0, 0])

    def _jumping(self, times: Floats) -> Bools:
        """From the bottom of the crouch to that of the landing."""
        if self.route.action != "jump":
            return np.zeros(len(times), bool)
        return np.asarray(abs(self._since_moment(times)) < self._jump_curve.x[2])

    def _jump(self, times: Floats) -> Floats:
        if self.route.action != "jump":
            return np.zeros(len(times))
        return np.asarray(self._jump_curve(abs(self._since_moment(times)).clip(0, self._jump_curve.x[-1])))

    def _crouch(self, times: Floats) -> Floats:
        """From 0 to 1."""
        if self.route.action != "jump":
            return np.zeros(len(times))
        return smoothstep(np.interp(abs(self._since_moment(times)), self._jump_curve.x, [0, 0, 1, 0]))

    def _arms(self, times: Floats, twist: Floats, crouch: Floats) -> tuple[Limbs, Floats]:
        """Both arms as left arms, and how far they turn the shoulders."""
        gait, since, action = self._gait, self._since_moment(times), self.route.action
        swing = gait.arm_swing * twist[:, None] * _SIDES
        # For each arm: how far it is raised forwards, how far the elbow is bent, and how far it is turned outwards.
        arms = np.stack([swing - 0.08 * gait.elbow - 0.03, gait.elbow + 0.5 * swing, 0 * swing - 0.1])
        shoulder_turn: Floats = np.zeros(len(times))

        def within(seconds: float, ramp: float) -> Floats:
            return smoothstep((seconds + ramp - abs(since)) / ramp)

        if action == "jump":
            arms[0] += (1.5 * within(0.05, self._jump_curve.x[2]) - 0.2 * crouch)[:, None]
        elif action == "wave":
            waving = np.stack(np.broadcast_arrays(1.4, 1.6 + 0.45 * np.sin(14 * since), 1.1))
            arms[..., 1] += within(0.7, 0.5) * (waving - arms[..., 1])
        elif action == "punch":
            arms += within(0.5, 0.5)[:, None] * (np.array([0.4, 2.2, -0.2])[:, None, None] - arms)
            arms[..., 1] += within(0.02, 0.16) * (np.array([[1.5], [0.15], [0.3]]) - arms[..., 1])
            shoulder_turn = 0.45 * within(0.02, 0.2)
        raised, bent, outwards = arms
        plane = turn_about("y", outwards) @ turn_about("z", np.asarray(0.13))
        upper, lower = (
            rotate(plane @ turn_about("x", -angle), np.array([0, -1.0, 0])) for angle in (raised, raised + bent)
        )
        return Limbs(upper, lower, -plane[..., 0]), shoulder_turn
