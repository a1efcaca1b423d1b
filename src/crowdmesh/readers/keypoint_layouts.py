"""The orders that 2D keypoints come in, and how they map to ours."""

from collections.abc import Sequence

from crowdmesh.body.skeleton import COCO_KEYPOINTS, KEYPOINTS
from crowdmesh.readers.names import plain

_OPENPOSE_ARMS = "nose neck r_shoulder r_elbow r_wrist l_shoulder l_elbow l_wrist"
_OPENPOSE_REST = "r_hip r_knee r_ankle l_hip l_knee l_ankle r_eye l_eye r_ear l_ear"
_FEET = "l_toe l_small_toe l_heel r_toe r_small_toe r_heel"
_HALPE_REST = "head neck pelvis l_toe r_toe l_small_toe r_small_toe l_heel r_heel"
_LEAST_HUMAN_KEYPOINTS = 12

WHOLEBODY_FEET = _FEET.split()
OPENPOSE_LAYOUTS = {
    18: f"{_OPENPOSE_ARMS} {_OPENPOSE_REST}".split(),
    25: f"{_OPENPOSE_ARMS} pelvis {_OPENPOSE_REST} {_FEET}".split(),
}
COCO_LAYOUTS = {
    17: list(COCO_KEYPOINTS),
    **{count: [*COCO_KEYPOINTS, *WHOLEBODY_FEET] for count in (23, 133)},
    **{count: [*COCO_KEYPOINTS, *_HALPE_REST.split()] for count in (26, 68, 136)},
}
"""By number of points: COCO, COCO-WholeBody and Halpe. Faces and hands follow the named points."""


def _spellings(name: str) -> list[str]:
    side, _, part = name.rpartition("_")
    parts = [part, "bigtoe"] if part == "toe" else [part]
    return [word for part in parts for mark in (side, side[:1]) for word in (mark + part, part + mark)]


_INDEX_BY_SPELLING = {word: index for index, name in enumerate(KEYPOINTS) for word in _spellings(name)}


def keypoint_columns(names: Sequence[str]) -> dict[int, int]:
    """For each of our `KEYPOINTS` that is among `names`, where it is. `LShoulder` and `left shoulder` both count."""
    words = map(plain, names)
    return {_INDEX_BY_SPELLING[word]: column for column, word in enumerate(words) if word in _INDEX_BY_SPELLING}


def names_a_person(names: Sequence[str] | None) -> bool:
    return len(keypoint_columns(names or [])) >= _LEAST_HUMAN_KEYPOINTS
