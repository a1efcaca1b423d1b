"""Who is who in two readings of the same frames."""

import numpy as np
from scipy.sparse import coo_array

from crowdmesh.arrays import Floats, Ints
from crowdmesh.geometry.boxes import box_iou, overlapping_between
from crowdmesh.scene.records import Observations
from crowdmesh.tracking.linking import LONGEST_GAP_SECONDS

_SAME_IOU = 0.4


def same_people(earlier: Observations, later: Observations, times: Floats, seam: int) -> dict[int, int]:
    """For ids of `later`, the id in `earlier` that has most often the same box. The frames read may differ a little.

    `earlier` answers for the frames before the `seam`. Nobody is joined whom that would leave unseen for too long.
    """
    if not (len(earlier) and len(later)):
        return {}
    read, votes = np.unique(later.frames), []
    for frame in np.unique(earlier.frames[(earlier.frames >= read[0]) & (earlier.frames <= read[-1])]):
        old, (ids, boxes) = earlier[earlier.frames == frame], _boxes_at(later, read, frame, times)
        olds, news = overlapping_between(old.boxes, boxes)
        excess = (box_iou(old.boxes[olds], boxes[news]) - _SAME_IOU).clip(0)
        votes.append(np.c_[old.ids[olds], ids[news], excess])
    table = np.vstack([np.zeros((1, 3)), *votes])
    totals = coo_array((table[:, 2], table[:, :2].T.astype(int)))
    totals.sum_duplicates()
    same: dict[int, int] = {}
    taken = set()
    for total, old_id, new_id in sorted(zip(totals.data, *(ids.tolist() for ids in totals.coords), strict=True))[::-1]:
        if total > 0 and new_id not in same and old_id not in taken:
            same[new_id] = old_id
            taken.add(old_id)
    last = dict(np.c_[earlier.ids, earlier.frames][earlier.frames < seam].tolist())
    first = dict(np.c_[later.ids, later.frames][later.frames >= seam][::-1].tolist())
    gaps = {new: times[first.get(new, seam)] - times[last.get(old, seam)] for new, old in same.items()}
    return {new: old for new, old in same.items() if gaps[new] <= LONGEST_GAP_SECONDS}


def _boxes_at(seen: Observations, read: Ints, frame: int, times: Floats) -> tuple[Ints, Floats]:
    """Ids and boxes, from the frames `read` just before and after. A runner leaves their own box in that time."""
    ends = read[[np.searchsorted(read, frame, side="right") - 1, np.searchsorted(read, frame)]]
    before, after = (seen[seen.frames == end] for end in ends)
    ids, early, late = np.intersect1d(before.ids, after.ids, return_indices=True)
    share = np.interp(times[frame], times[ends], (0, 1))
    return ids, (1 - share) * before.boxes[early] + share * after.boxes[late]
