"""From frames and their reconstructions to figures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.body.skeleton import COCO_KEYPOINTS, keypoint_pair
from crowdmesh.evaluation import metrics
from crowdmesh.evaluation.matching import count_joint_matches, match_boxes
from crowdmesh.evaluation.truth import LIMBS, TrueFrame, TruePeople, joint_boxes
from crowdmesh.scene.foreign import height_from_limbs
from crowdmesh.scene.reconstruction import Reconstruction

HEIGHT_MARGIN = 0.05
F1_DISTANCES = (0.4, 0.8, 1.2)

_TORSO = [*keypoint_pair("shoulder"), *keypoint_pair("hip")]
_COUNTS = ("frames", "frames_missing", "people", "people_matched")
_UNITS = {
    "recall": 100,
    "extra_per_image": 1,
    "rp": 1,
    "position_median_pct": 100,
    "position_mean_m": 1,
    "depth_mean_m": 1,
    "within_2_std": 100,
    "height_mean_cm": 100,
    **dict.fromkeys(("d_ord", "pcod", "h_ord"), 100),
    "d_norm": 1,
    **dict.fromkeys(("ppds", "pa_ppds", "crowd_ppds", "crowd_pa_ppds", "crowd_pcod", "oks"), 100),
    **dict.fromkeys(("mpjpe_mm", "pa_mpjpe_mm"), 1000),
    **{f"f1_{distance}m": 100 for distance in F1_DISTANCES},
    "tilt_median_deg": 1,
    "focal_median_pct": 100,
}

_Samples = Iterator[tuple[str, Floats | tuple[float, float]]]
"""A figure's name, and either values, of which NaN ones have no label, or a sum and a count."""


@dataclass(frozen=True)
class _Found(TruePeople):
    """What was found, in the form of the truth."""

    distance_std: Floats


def score_frames(frames: Sequence[TrueFrame], scenes: Iterable[Reconstruction | None]) -> dict[str, float]:
    """Every figure that the labels allow. In a frame with no reconstruction, everyone counts as missed."""
    totals: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(2))
    values: defaultdict[str, list[float]] = defaultdict(list)
    never_labelled = np.all([np.isnan(frame.people.joints).all(axis=0) for frame in frames], axis=0)
    for frame, scene in zip(frames, scenes, strict=True):
        for name, sample in _frame_samples(frame, scene, np.asarray(never_labelled)):
            if isinstance(sample, tuple):
                totals[name] += sample
            else:
                values[name] += sample[np.isfinite(sample)].tolist()
    figures = {name: total / count for name, (total, count) in totals.items() if count}
    figures |= {name: np.median(each) if "median" in name else np.mean(each) for name, each in values.items() if each}
    figures |= {name: figure * figures["recall"] for name, figure in figures.items() if name.startswith("crowd_")}
    counts = (*totals["missing"][::-1], *totals["recall"][::-1])
    return {
        **{name: int(count) for name, count in zip(_COUNTS, counts, strict=True)},
        **{name: float(figures[name] * unit) for name, unit in _UNITS.items() if name in figures},
    }


def _frame_samples(frame: TrueFrame, scene: Reconstruction | None, never_labelled: Bools) -> _Samples:
    everyone = frame.people
    all_found = (
        _found(scene, frame.boxed_by_joints) if scene else _Found(**vars(everyone[:0]), distance_std=np.zeros(0))
    )
    true_rows, found_rows = match_boxes(everyone.boxes, all_found.boxes)
    true, found = everyone[true_rows], all_found[found_rows]
    yield "missing", (scene is None, 1)
    yield "recall", (len(true), len(everyone))
    yield "extra_per_image", (len(all_found) - len(found), 1)
    yield "rp", (metrics.redundancy(len(everyone), len(all_found)), 1)

    similarity = metrics.keypoint_similarity(true.keypoints, found.keypoints, true.area)
    yield "oks", (float(np.nansum(similarity)), np.isfinite(everyone.keypoints).any(axis=(1, 2)).sum())
    yield from _place_samples(true, found)
    yield from _body_samples(true, found)

    # A found joint is no false alarm where the truth has no label for it.
    unlabelled = np.tile(never_labelled, (len(all_found), 1, 1))
    unlabelled[found_rows] = np.isnan(true.joints)
    yield from _joint_detection_samples(everyone.joints, np.where(unlabelled, np.nan, all_found.joints))

    if frame.up is not None:
        cosine = frame.up @ scene.ground.normal if scene and scene.ground else 0.0
        yield "tilt_median_deg", np.degrees(np.arccos(np.clip([cosine], -1, 1)))
    if frame.focal_px and scene and scene.camera.source != "given":
        yield "focal_median_pct", np.abs([scene.camera.fx / frame.focal_px - 1])


def _found(scene: Reconstruction, boxed_by_joints: bool) -> _Found:
    bodies, places = scene.bodies, scene.places
    joints = bodies.keypoints()[:, : len(COCO_KEYPOINTS)]
    pixels = scene.camera.project(joints)
    boxes = joint_boxes(pixels[:, LIMBS]) if boxed_by_joints else scene.boxes
    return _Found(boxes, places.position, bodies.pelvis, bodies.height, joints, pixels, places.distance_std)


def _place_samples(true: TruePeople, found: _Found) -> _Samples:
    on_support = np.isfinite(true.position)
    true_at = np.where(on_support, true.position, true.pelvis)
    found_at = np.where(on_support, found.position, found.pelvis)
    true_range, error = np.linalg.norm(true_at, axis=1), np.linalg.norm(found_at - true_at, axis=1)
    covered = np.abs(np.linalg.norm(found_at, axis=1) - true_range) <= 2 * found.distance_std
    yield "position_mean_m", error
    yield "position_median_pct", error / true_range
    yield "within_2_std", (covered.sum(), np.isfinite(true_range).sum())
    yield "depth_mean_m", np.abs(found_at - true_at)[:, 2]

    arrangement = _arrangement(true_at, found_at)
    yield from arrangement.items()
    yield "d_ord", arrangement["pcod"]
    torso = true.joints[:, _TORSO].mean(axis=1)
    if np.isfinite(torso).any():
        arrangement = _arrangement(torso, found.joints[:, _TORSO].mean(axis=1))
    yield from ((f"crowd_{name}", sample) for name, sample in arrangement.items())
    located = np.isfinite(true_range)
    if located.sum() > 2:  # Any two people would score a perfect 0.
        yield "d_norm", (metrics.normalised_distance_error(true_at[located], found_at[located]), 1)


def _arrangement(true: Floats, found: Floats) -> dict[str, tuple[float, float]]:
    has_depth, located = np.isfinite(true[:, 2]), np.isfinite(true).all(axis=1)
    plain, aligned = metrics.distance_similarity(true[located], found[located])
    pairs = metrics.pair_count(int(located.sum()))
    order = metrics.order_agreement(true[has_depth, 2], found[has_depth, 2])
    return {"ppds": (plain, pairs), "pa_ppds": (aligned, pairs), "pcod": order}


def _body_samples(true: TruePeople, found: _Found) -> _Samples:
    yield "height_mean_cm", np.abs(found.height - true.height)
    true_height, found_height = (
        np.where(np.isfinite(true.height), people.height, height_from_limbs(people.joints[:, LIMBS]))
        for people in (true, found)
    )
    known = np.isfinite(true_height)
    yield "h_ord", metrics.order_agreement(true_height[known], found_height[known], HEIGHT_MARGIN)
    yield "mpjpe_mm", metrics.joint_error(true.joints - true.pelvis[:, None], found.joints - found.pelvis[:, None])
    yield "pa_mpjpe_mm", metrics.aligned_joint_error(true.joints, found.joints)


def _joint_detection_samples(true: Floats, found: Floats) -> _Samples:
    joint_count = sum(np.isfinite(joints[..., 0]).sum() for joints in (true, found))
    if joint_count:
        for distance, matches in zip(F1_DISTANCES, count_joint_matches(true, found, F1_DISTANCES), strict=True):
            yield f"f1_{distance}m", (2 * matches, joint_count)
