"""Compare placement with the method of the size-and-depth paper and its ablations, on the same starting bodies.

    python benchmarks/placement.py FOLDER [FOLDER ...] [--every 4] [--terms]

A folder has truth.json, cameras/ and either images/ or keypoints/. Every method gets the true camera. The paper's
also gets the true ground normal, and the plane weight that gives it the fewest depth-order errors on that folder.
Ours is run with that normal, and without: it then finds the ground from the people alone. It takes no second
pass, which would give it other bodies.
`--terms` switches off each term of our model in turn instead. Times are CPU time.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import pdist

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import COCO_KEYPOINTS
from crowdmesh.evaluation.matching import match_boxes
from crowdmesh.evaluation.metrics import normalised_distance_error, order_agreement
from crowdmesh.evaluation.truth import TrueFrame, TruePeople, read_truth
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood import mannequins, mixture
from crowdmesh.perception.people import perceive
from crowdmesh.photo import open_photo
from crowdmesh.placement import neighbours, paper, place_bodies, place_joints
from crowdmesh.readers.cameras import read_camera
from crowdmesh.readers.keypoints import read_keypoints
from crowdmesh.relation.recovery import Recovery, recover_bodies
from crowdmesh.scene.foreign import ForeignBodies
from crowdmesh.scene.records import Bodies, Observations

PLANE_WEIGHTS = 10, 30, 100, 300, 1000
AUTOGRAD_PHOTOS = 3
NORMAL_STD = np.radians(0.1)
CLASH_METRES = 0.2
LIMBS = np.isin(np.arange(21), np.arange(5, 17))
WITHOUT = {
    "nothing": (neighbours, {"_ROUNDS": neighbours._ROUNDS}),
    "company": (neighbours, {"_COMPANY": 0}),
    "facing alike": (neighbours, {"_FACING_ALIKE": 0}),
    "who hides whom": (neighbours, {"_HIDING": 0}),
    "carrying and contesting": (neighbours, {"_CARRYING": 0, "_CONTESTING": 0}),
    "separation": (neighbours, {"_separation": lambda *_: 0}),
    "squeezed bodies": (mannequins, {"_SQUEEZE": 1e-9}),
    "boxes' edges": (mannequins, {"_pinned": lambda cues, *_: cues}),
    "what people rest on": (mannequins, {"_resting": lambda cues, _: cues, "_FOLDED_SIZE_STD": 0}),
    "apparent age": (mixture, {"_MOST_AGE_LOG_ODDS": 1e-9}),
}


@dataclass(frozen=True)
class Case:
    """One photo, ready to be placed."""

    truth: TruePeople
    rows: Ints
    """The found person for each true one."""
    up: Floats
    camera: Camera
    observations: Observations
    recovery: Recovery
    start: ForeignBodies


def as_foreign(bodies: Bodies, observations: Observations) -> ForeignBodies:
    count = len(COCO_KEYPOINTS)
    keypoints = np.dstack([observations.keypoints, observations.confidence])[:, :count]
    return ForeignBodies(bodies.keypoints()[:, :count], COCO_KEYPOINTS, keypoints=keypoints)


def normal_under(frames: list[TrueFrame]) -> Floats:
    """Of the plane through everyone's true position or lower ankle, for a camera whose ground has no label."""
    people = TruePeople.concatenate([frame.people for frame in frames])
    ankles = people.joints[:, -2:]
    feet = np.where(
        np.isnan(people.position), ankles[np.arange(len(people)), ankles[..., 1].argmax(1)], people.position
    )
    feet = feet[np.isfinite(feet).all(axis=1)]
    normal = np.linalg.svd(feet - feet.mean(axis=0), full_matrices=False)[2][-1]
    return -normal * np.sign(normal[1])


def cases(folder: Path, every: int) -> Iterator[Case]:
    frames = read_truth(folder)
    names = [frame["camera"] for frame in json.loads((folder / "truth.json").read_text())["frames"]]
    listed = {record.stem: record for file in folder.glob("keypoints/*.json") for record in read_keypoints(file)}
    for frame, name in list(zip(frames, names, strict=True))[::every]:
        image, camera = folder / "images" / frame.image, read_camera(folder / "cameras" / f"{name}.json")
        seen = listed[image.stem].observations if listed else perceive(open_photo(image))
        true_rows, rows = match_boxes(frame.people.boxes, seen.boxes)
        if len(rows) > 1:
            same_camera = [each for each, its in zip(frames, names, strict=True) if its == name]
            up = normal_under(same_camera) if frame.up is None else frame.up
            recovery = recover_bodies(seen, camera)
            yield Case(frame.people[true_rows], rows, up, camera, seen, recovery, as_foreign(recovery.bodies, seen))


def measure(method: Callable[[Case], ForeignBodies], photos: list[Case]) -> tuple[int, int, float, float]:
    """Pairs in the wrong depth order, all pairs, mean d_norm, and milliseconds a photo."""
    wrong, pairs, d_norm, seconds = 0, 0, [], 0.0
    for case in photos:
        start = time.process_time()
        bodies = method(case)
        seconds += time.process_time() - start
        if np.isfinite(case.truth.position).all():
            true, found = case.truth.position, bodies.named("left_ankle", "right_ankle").mean(axis=1)[case.rows]
        else:
            true, found = case.truth.pelvis, bodies.pelvis[case.rows]
        right, counted = order_agreement(true[:, 2], found[:, 2])
        wrong, pairs = wrong + counted - right, pairs + counted
        d_norm += [normalised_distance_error(true, found)] * (len(true) > 2)
    return wrong, pairs, float(np.mean(d_norm or np.nan)), 1000 * seconds / len(photos)


def papers(case: Case, terms: paper.Terms, weight: float) -> ForeignBodies:
    return paper.place_on_plane(case.start, case.camera, case.up, terms, weight)


def papers_by_autograd(case: Case, weight: float) -> ForeignBodies:
    """The same loss under PyTorch's autograd and Adam, where `paper` has a gradient written out in NumPy."""
    import torch

    loss = paper.Loss.of(case.start, case.camera, case.up, "both", weight)
    unknowns = torch.tensor(np.column_stack([case.start.pelvis, np.ones(len(case.start))]), requires_grad=True)
    optimiser = torch.optim.Adam([unknowns], paper.LEARNING_RATE)
    for _ in range(paper.STEPS):
        optimiser.zero_grad()
        loss(unknowns).backward()
        optimiser.step()
    found = unknowns.detach().numpy()
    return case.start.moved(found[:, 3], found[:, :3])


def ours(case: Case, given_normal: bool = False) -> ForeignBodies:
    cues = [lambda view: (view.up - case.up) / NORMAL_STD] * given_normal
    placed = place_bodies(case.recovery.bodies, case.recovery.cues, case.observations, case.camera, scene_cues=cues)
    return as_foreign(placed.bodies, case.observations)


def from_limbs(case: Case) -> Case:
    """As from a keypoint file that has no face, no feet and no boxes."""
    seen = case.observations
    seen = Observations(seen.boxes, seen.scores, np.zeros(len(seen), bool), seen.keypoints, seen.confidence * LIMBS)
    recovery = recover_bodies(seen, case.camera)
    return replace(case, observations=seen, recovery=recovery, start=as_foreign(recovery.bodies, seen))


def figures(photos: list[Case]) -> str:
    """Mean position error %, PPDS, depth-order errors, and pairs of pelvises that clash."""
    errors, similarity, wrong, clashes = [], [], 0, 0
    for case in photos:
        placed = place_bodies(case.recovery.bodies, case.recovery.cues, case.observations, case.camera)
        true, found = case.truth.position, placed.places.position[case.rows]
        errors.extend(np.linalg.norm(found - true, axis=1) / np.linalg.norm(true, axis=1))
        similarity.extend((1 - abs(pdist(found) / pdist(true) - 1)).clip(0))
        right, counted = order_agreement(true[:, 2], found[:, 2])
        wrong, clashes = wrong + counted - right, clashes + (pdist(placed.bodies.pelvis) < CLASH_METRES).sum()
    return f"{100 * np.mean(errors):.2f} / {100 * np.mean(similarity):.1f} / {wrong} / {clashes}"


def report_terms(sets: dict[str, list[Case]]) -> None:
    print(f"{figures.__doc__}\n\n| Without | {' | '.join(sets)} |\n{'|---' * (1 + len(sets))}|")
    for term, (module, values) in WITHOUT.items():
        with patch.multiple(module, **values):
            print(f"| {term} | {' | '.join(map(figures, sets.values()))} |")


def report(name: str, photos: list[Case]) -> None:
    sweep = {weight: measure(partial(papers, terms="both", weight=weight), photos) for weight in PLANE_WEIGHTS}
    weight = min(sweep, key=sweep.__getitem__)
    limbs = [from_limbs(case) for case in photos]
    table = {
        "starting bodies": measure(lambda case: case.start, photos),
        "paper, reprojection only": measure(partial(papers, terms="reprojection", weight=weight), photos),
        "paper, plane only": measure(partial(papers, terms="plane", weight=weight), photos),
        f"paper, plane weight {weight}": sweep[weight],
        "ours, from joints alone": measure(lambda case: place_joints(case.start, case.camera).bodies, photos),
        "ours, finding the ground": measure(ours, photos),
        "ours, given the same normal": measure(partial(ours, given_normal=True), photos),
        "from limb keypoints: starting bodies": measure(lambda case: case.start, limbs),
        "from limb keypoints: ours, finding the ground": measure(ours, limbs),
    }
    print(f"\n{name}: {len(photos)} photos, {sweep[weight][1]} pairs\n")
    print("| Method | Depth-order errors | d_norm | ms a photo |\n|---|---|---|---|")
    for method, (wrong, _, d_norm, milliseconds) in table.items():
        print(f"| {method} | {wrong} | {d_norm:.4f} | {milliseconds:.0f} |")
    if find_spec("torch"):
        method = partial(papers_by_autograd, weight=weight)
        method(photos[0])
        few = photos[:: -(-len(photos) // AUTOGRAD_PHOTOS)]
        print(f"| paper, by PyTorch's autograd (timed on {len(few)} photos) | | | {measure(method, few)[3]:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="take every Nth frame")
    parser.add_argument("--terms", action="store_true", help="switch off each term; the truth must have positions")
    arguments = parser.parse_args()
    sets = {folder.name: list(cases(folder, arguments.every)) for folder in arguments.folders}
    if arguments.terms:
        report_terms(sets)
    else:
        for name, photos in sets.items():
            report(name, photos)


if __name__ == "__main__":
    main()
