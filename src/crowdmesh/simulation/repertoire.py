"""A stock of poses to draw crowds from, mixed as often as they occur in photos."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Ints
from crowdmesh.body.articulation import ANGLE_COUNT, ARM, HEAD, SIDE_ANGLES, articulation, mirrored
from crowdmesh.body.model import BodyModel
from crowdmesh.simulation.mocap import mocap_poses
from crowdmesh.simulation.poses import ACTIVITIES, Activity, Poses
from crowdmesh.simulation.recipes import recipe_poses

_SHARES: dict[Activity, float] = {
    "stand": 0.25, "walk": 0.21, "run": 0.04, "jump": 0.025, "sit": 0.125, "sit_floor": 0.035, "crouch": 0.04,
    "cycle": 0.015, "ride": 0.015, "lie": 0.025, "handstand": 0.012, "tumble": 0.038, "other": 0.17,
}  # fmt: skip
_PACKED_SHARES: dict[Activity, float] = {"stand": 0.58, "walk": 0.14, "sit": 0.24, "crouch": 0.04}
_RECIPE_POSES = 6000
"""For each activity."""


@dataclass(frozen=True)
class Repertoire:
    model: BodyModel
    poses: Poses
    """Sorted by activity."""

    @classmethod
    def build(cls, model: BodyModel, mocap: Iterable[Path], rng: np.random.Generator) -> Self:
        """From recipes, and from any BVH files."""
        joints = articulation(model)
        parts = [mocap_poses(path, joints) for path in mocap]
        captured = np.bincount(
            np.concatenate([np.zeros(0, int), *(part.activity for part in parts)]), minlength=len(ACTIVITIES)
        )
        for activity, count in zip(ACTIVITIES, captured, strict=True):
            # Captured strides and leaps are truer than a recipe's.
            wanted = count // 5 + 200 if count and activity in ("walk", "run", "jump") else _RECIPE_POSES
            parts.append(recipe_poses(activity, wanted * (3 if activity in ("stand", "sit") else 1), joints, rng))
        poses = Poses.concatenate(parts)
        return cls(model, poses[np.argsort(poses.activity, kind="stable")])

    def draw(self, crowd: Ints, group: Ints, packed: Bools, rng: np.random.Generator) -> Poses:
        """A pose for each person. A group mostly shares its activity, and some groups move in step.

        `packed` has a row for each crowd. Those have no room but to stand, walk or sit.
        """
        people, groups = len(group), int(group[-1]) + 1

        def activities(owners: Ints) -> Ints:
            free, confined = (
                rng.choice(len(ACTIVITIES), size=people, p=[shares.get(name, 0) for name in ACTIVITIES])[owners]
                for shares in (_SHARES, _PACKED_SHARES)
            )
            return np.where(packed[crowd], confined, free)

        activity = np.where((rng.random(groups) < 0.6)[group], activities(crowd), activities(group))
        activity = np.where(rng.random(people) < 0.88, activity, activities(np.arange(people)))
        in_step = (rng.random(groups) < 0.35)[group]
        rows = self._rows(activity, np.where(in_step, rng.random(groups)[group], rng.random(people)), rng)
        poses = self.poses[rows]
        angles = poses.angles + rng.normal(0, 0.03, (people, ANGLE_COUNT))
        angles[:, HEAD] += rng.normal(size=(people, 3)) * (0.1, 0.2, 0.05)

        # People on their feet do with their arms what other standing people do.
        donors = self.poses.angles[self._rows(np.full(people, ACTIVITIES.index("stand")), rng.random(people), rng)]
        borrows = (activity <= ACTIVITIES.index("walk")) & ~in_step & (rng.random(people) < 0.35)
        for side in SIDE_ANGLES.values():
            taken = borrows & (rng.random(people) < 0.75)
            angles[:, side][taken, ARM] = donors[:, side][taken, ARM]
        root, flip = poses.root, np.where(in_step, rng.random(groups)[group], rng.random(people)) < 0.5
        root[flip], angles[flip] = mirrored(root[flip], angles[flip])
        return Poses(root, articulation(self.model).limited(angles), poses.lift, activity)

    def _rows(self, activity: Ints, fraction: np.ndarray, rng: np.random.Generator) -> Ints:
        start, end = np.searchsorted(self.poses.activity, [activity, activity + 1])
        rows: Ints = np.clip(
            (start + fraction * (end - start) + rng.normal(0, 3, len(start))).astype(int), start, end - 1
        )
        return rows
