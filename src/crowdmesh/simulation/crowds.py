"""Crowds with exact truth: people set down by hand, or many random crowds at once, each before its own camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, unit
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import frame_from_axes, rotate
from crowdmesh.scene.records import RESTS, Bodies, Rows
from crowdmesh.simulation.poses import ACTIVITIES, Activity, Poses, turn_about
from crowdmesh.simulation.recipes import recipe_poses
from crowdmesh.simulation.repertoire import Repertoire

LARGEST_CROWD = 11
CHILD_HEIGHT = 1.4
_PACKED_SHARE = 0.14
"""Of crowds: shoulder to shoulder and several rows deep, as in an audience or a group photo."""


@dataclass(frozen=True)
class Crowds(Rows):
    """The people of many crowds, each in the frame of its own camera. A crowd's rows are together."""

    crowd: Ints
    group: Ints
    """Shared by people of one crowd who are together and do the same."""
    root: Floats
    """(N, 3, 3)"""
    angles: Floats
    shape: Floats
    height: Floats
    pelvis: Floats
    lift: Floats
    mounted: Bools
    keypoints: Floats
    """(N, 21, 3) in metres."""
    outline: Floats
    """(N, P, 3) in metres."""
    up: Floats
    camera_height: Floats
    frame: Floats
    """(N, 4): the photo's edges on the plane z = 1."""
    focal_px: Floats

    @property
    def seated(self) -> Bools:
        """The thighs are nearer level than upright, as they are in a squat or lying down too."""
        thighs = unit(self.keypoints[:, keypoint_pair("hip")] - self.keypoints[:, keypoint_pair("knee")])
        seated: Bools = rotate(thighs, self.up).mean(axis=1) < 0.65
        return seated

    @property
    def rest(self) -> Ints:
        """(N,) indices into `RESTS`. No seat is modelled: whoever sits well above their lowest point has one."""
        levels = rotate(self.keypoints, self.up) - rotate(self.outline, self.up).min(axis=1, keepdims=True)
        feet, hips, knees = (
            levels[:, keypoint_pair(part)].min(axis=1) / self.height for part in ("toe", "hip", "knee")
        )
        tests = {
            "nothing": self.lift > 0,
            "mount": self.mounted,
            "floor": (feet > 0.12) | (hips < 0.14) | (knees < 0.07),
            "seat": self.seated,
        }
        return np.select(list(tests.values()), [RESTS.index(name) for name in tests], RESTS.index("feet"))

    def shared(self, rng: np.random.Generator, *shape: int) -> Floats:
        """(N, ...) from 0 to 1, the same for everyone in a crowd."""
        return rng.random((int(self.crowd[-1]) + 1, *shape))[self.crowd]

    def bodies(self, model: BodyModel) -> Bodies:
        return Bodies(articulation(model).pose(self.root, self.angles), self.shape, self.height, self.pelvis)

    def camera(self) -> Camera:
        """Of the first row's crowd."""
        width, height = np.round((self.frame[0, 2:] - self.frame[0, :2]) * self.focal_px[0]).astype(int).tolist()
        return Camera.centred(width, height, float(self.focal_px[0]))

    def ground(self) -> Ground:
        """Of the first row's crowd."""
        return Ground(self.up[0], float(self.camera_height[0]))


def arrange_people(
    ground: Ground,
    spots: Floats,
    heights: Floats,
    rng: np.random.Generator,
    activities: Sequence[Activity] | Activity = "stand",
    headings: Floats | None = None,
) -> Bodies:
    """Mannequins who rest at `spots` (N, 3) of the ground's world frame. At heading 0 they face the camera."""
    model, count = mannequin(), len(heights)
    names = np.broadcast_to(activities, count)
    parts = [
        recipe_poses(name, 16 * int(np.sum(names == name)), articulation(model), rng)[::16] for name in np.unique(names)
    ]
    poses = Poses.concatenate(parts)[np.argsort(np.argsort(names, kind="stable"))]
    headings = rng.uniform(-np.pi, np.pi, count) if headings is None else headings
    up, camera_height = np.tile(ground.normal, (count, 1)), np.full(count, ground.offset)
    root, pelvis, _, _ = _set_down(
        model, poses, model.typical_shape(heights), heights, spots, headings, up, camera_height
    )
    return Bodies(articulation(model).pose(root, poses.angles), model.typical_shape(heights), heights, pelvis)


def _set_down(
    model: BodyModel, poses: Poses, shape: Floats, heights: Floats, spots: Floats, headings: Floats, up: Floats,
    camera_height: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:  # fmt: skip
    """Root, pelvis, keypoints and outline in the camera frame."""
    camera_from_upright = frame_from_axes(up, np.array([1.0, 0, 0]))[..., [1, 0, 2]] * (1, 1, -1)
    root = camera_from_upright @ turn_about("y", headings) @ poses.root
    posed = model.posed(articulation(model).rotations(root, poses.angles), shape)
    keypoints, outline = (points * heights[:, None, None] for points in (posed.keypoints(), posed.outline()))
    rise = spots[:, 2] - camera_height + poses.lift * heights - (outline @ up[..., None]).min(axis=(1, 2))
    pelvis = rotate(camera_from_upright, np.stack([spots[:, 0], rise, -spots[:, 1]], axis=1))
    return root, pelvis, keypoints + pelvis[:, None], outline + pelvis[:, None]


def random_crowds(count: int, repertoire: Repertoire, rng: np.random.Generator) -> Crowds:
    """Up to `count` crowds of 1 to 11 people, seen through 15° to 110° lenses, from the floor to overhead."""
    focal_px, half_frame, up, camera_height, focus = _random_cameras(count, rng)
    packed = rng.random(count) < _PACKED_SHARE
    sizes = np.where(packed, LARGEST_CROWD, rng.choice([1, 2, 3, 4, 5, 7, 9, LARGEST_CROWD], size=count))
    crowd = np.repeat(np.arange(count), sizes)
    splitting = rng.choice([0.1, 0.3, 0.8], count) * ~packed
    starts_group = (np.diff(crowd, prepend=-1) > 0) | (rng.random(len(crowd)) < splitting[crowd])
    group = np.cumsum(starts_group) - 1
    spots, headings = _random_layout(crowd, group, packed, focus, half_frame[:, 0], rng)
    poses = repertoire.draw(crowd, group, packed, rng)
    heights, shape = _random_builds(repertoire.model, crowd, group, rng)
    up, camera_height = up[crowd], camera_height[crowd]
    root, pelvis, keypoints, outline = _set_down(
        repertoire.model, poses, shape, heights, spots, headings, up, camera_height
    )
    frame = np.concatenate([-half_frame, half_frame], axis=1)[crowd]
    in_frame = (abs(perspective(keypoints)) < frame[:, None, 2:]).all(axis=-1)
    seen = (in_frame[:, :7].sum(axis=1) >= 4) | (in_frame.sum(axis=1) >= 12)
    mounted = np.isin(poses.activity, [ACTIVITIES.index("cycle"), ACTIVITIES.index("ride")])
    people = Crowds(
        crowd, group, root, poses.angles, shape, heights, pelvis, poses.lift, mounted, keypoints, outline, up,
        camera_height, frame, focal_px[crowd],
    )  # fmt: skip
    return people[seen & (outline[..., 2].min(axis=1) > 0.3)]


def log_uniform(low: float, high: float, count: int, rng: np.random.Generator) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def _random_cameras(count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Focal length, half of the frame at z = 1, up, height, and the spot on the ground that each is aimed near."""
    half_width = np.tan(np.radians(rng.triangular(15, 55, 110, count)) / 2)
    aspect = rng.choice([4 / 3, 3 / 2, 16 / 9, 3 / 4, 2.5], size=count, p=[0.3, 0.27, 0.27, 0.12, 0.04])
    half_frame = np.stack([half_width, half_width / aspect], axis=1)
    close = rng.random(count) < 0.3
    share_of_frame = np.where(close, log_uniform(0.9, 3, count, rng), log_uniform(0.07, 0.9, count, rng))
    distance = (1.7 / (2 * half_frame[:, 1] * share_of_frame)).clip(1.1, 150)
    overhead = 1.2 + distance * np.sin(np.radians(rng.triangular(3, 14, 85, count)))
    by_hand = rng.triangular(0.3, 1.55, 2, count)
    height = np.where(rng.random(count) < np.where(close, 0.27, 0.5), overhead, by_hand)
    drop = height - np.where(close, 1.2, 0.9)
    ahead = np.sqrt((distance**2 - drop**2).clip(0.5))
    pitch = np.arctan2(drop, ahead) - np.arctan(half_frame[:, 1] * rng.normal(0, 0.25, count).clip(-0.7, 0.7))
    # Wider than in photos: placement has its own prior of roll, and the network should not add a second.
    roll = rng.normal(size=count) * rng.choice([0.07, 0.16], size=count, p=[0.8, 0.2])
    focus = np.stack([distance * half_width * rng.uniform(-0.5, 0.5, count), ahead], axis=1)
    focal_px = log_uniform(500, 2500, count, rng) / 2 / half_width
    return focal_px, half_frame, up_from_tilt(pitch.clip(-0.6, 1.5), roll), height, focus


def _random_layout(
    crowd: Ints, group: Ints, packed: Bools, focus: Floats, half_width: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Spots (N, 3) and headings, for groups in rows, in rings or scattered, some crowds on steps."""
    people, groups = len(crowd), int(group[-1]) + 1
    first = np.searchsorted(group, group)
    rank, size = np.arange(people) - first, np.bincount(group)[group]
    ahead = (focus[crowd, 1] * np.exp(rng.normal(0.15, 0.3, people)) + 0.5)[first]
    elsewhere = np.stack([ahead * half_width[crowd] * rng.uniform(-0.9, 0.9, groups)[group], ahead], axis=1)
    centre = np.where((first == np.searchsorted(crowd, crowd))[:, None], focus[crowd], elsewhere)

    posing = (rng.random(len(focus)) < np.where(packed, 0.7, 0.3))[crowd]
    facing = np.where(posing, rng.normal(0, 0.35, groups)[group], rng.uniform(-np.pi, np.pi, groups)[group])
    dense = packed[crowd]
    spacing = np.where(dense, rng.uniform(0.42, 0.75, groups)[group], rng.uniform(0.5, 1.1, groups)[group])
    abreast = np.where(dense, rng.integers(3, 6, groups)[group], 5)
    formation = np.where((size > 1) & ~dense, rng.choice(3, size=groups, p=[0.6, 0.15, 0.25])[group], 0)
    rear, seat = np.divmod(rank, abreast)
    row = np.stack([seat - (np.minimum(size, abreast) - 1) / 2 + 0.5 * (rear % 2), rear], axis=1) * spacing[:, None]
    around = 2 * np.pi * rank / size
    ring = np.stack([-np.sin(around), np.cos(around)], axis=1) * (0.4 + size * spacing / 7)[:, None]
    scatter = row * 2 + rng.normal(0, 0.35, (people, 2))
    local = np.choose(formation[:, None], [row, ring, scatter]) + rng.normal(0, 0.07, (people, 2))
    cos, sin = np.cos(facing), np.sin(facing)
    spots = centre + np.stack([cos * local[:, 0] - sin * local[:, 1], sin * local[:, 0] + cos * local[:, 1]], axis=1)
    milling = (formation == 2) | dense & ~posing & (rng.random(groups) < 0.5)[group]
    headings = facing + np.where(formation == 1, around, 0) + rng.normal(size=people) * np.where(milling, 0.8, 0.25)

    slope = (rng.uniform(0.15, 0.6, len(focus)) * (rng.random(len(focus)) < np.where(packed, 0.3, 0.08)))[crowd]
    level = np.floor((spots[:, 1] - focus[crowd, 1]).clip(0) * slope / 0.2) * 0.2
    return np.c_[spots, level], headings


def _random_builds(model: BodyModel, crowd: Ints, group: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
    child_share = rng.choice([0.03, 0.35, 0.9], size=int(crowd[-1]) + 1, p=[0.78, 0.15, 0.07])[crowd]
    order = np.argsort(model.sample_heights)
    children = int(np.sum(model.sample_heights < CHILD_HEIGHT))
    child = rng.random(len(group)) < child_share
    picks = order[rng.integers(np.where(child, 0, children), np.where(child, max(children, 1), len(order)))]
    # Clothes, hair and the ways of labelling make real people look more varied than the body's own sample.
    shapes = model.sample_shapes[picks] + rng.normal(0, 0.3, (len(picks), model.shape_size))
    return model.sample_heights[picks], shapes
