"""How well one person's poses from different cameras agree in the world frame, pelvis-aligned.

    python benchmarks/views.py FOLDER

FOLDER has images/<camera>_<instant>.jpg, and cameras/<camera>.json with `R` and `t` from the world to the camera.
People in two views are paired by how nearly their lines of sight meet, which does not depend on their poses.
"""

import json
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import crowdmesh
from crowdmesh.arrays import unit

LIMB_JOINTS = slice(5, 17)
SAME_PERSON_METRES = 0.6


def in_world(bodies, camera_file):
    """The camera's centre, and each person's shoulders' midpoint and limb joints from the pelvis."""
    stored = json.loads(camera_file.read_text())
    turn, shift, keypoints = np.array(stored["R"]), np.array(stored["t"]), bodies.keypoints()
    return (
        -shift @ turn,
        (keypoints[:, 5:7].mean(axis=1) - shift) @ turn,
        (keypoints[:, LIMB_JOINTS] - bodies.pelvis[:, None]) @ turn,
    )


def disagreements(first, second):
    (eye_a, necks_a, joints_a), (eye_b, necks_b, joints_b) = first, second
    miss = abs(unit(np.cross((necks_a - eye_a)[:, None], necks_b - eye_b)) @ (eye_b - eye_a))
    apart = miss + 0.3 * np.linalg.norm(necks_a[:, None] - necks_b, axis=-1)
    pairs = zip(*linear_sum_assignment(apart.clip(0, SAME_PERSON_METRES)), strict=True)
    return [
        np.linalg.norm(joints_a[a] - joints_b[b], axis=-1).mean() for a, b in pairs if apart[a, b] < SAME_PERSON_METRES
    ]


def measure(folder, find_bodies=lambda photo, camera: crowdmesh.reconstruct(photo, camera=camera).bodies):
    instants = defaultdict(list)
    for photo in sorted((folder / "images").iterdir()):
        name, _, instant = photo.stem.rpartition("_")
        camera = folder / "cameras" / f"{name}.json"
        instants[instant].append(in_world(find_bodies(photo, camera), camera))
    views = [pair for instant in instants.values() for pair in combinations(instant, 2)]
    errors = 1000 * np.concatenate([disagreements(*pair) for pair in views])
    possible = sum(min(len(first[1]), len(second[1])) for first, second in views)
    return {
        "mean_mm": round(errors.mean(), 1),
        "median_mm": round(np.median(errors), 1),
        "pairs": len(errors),
        "possible_pairs": possible,
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
