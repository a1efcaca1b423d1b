"""How well tracks keep identities, from the overlaps of their boxes with the true ones.

HOTA is by Luiten et al. (2021), IDF1 by Ristani et al. (2016), and MOTA by Bernardin and Stiefelhagen (2008).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from crowdmesh.arrays import Floats, Ints
from crowdmesh.scene.records import Rows

_ROUNDING = np.finfo(float).eps
MIN_TRACK_IOU = 0.5 - _ROUNDING
_HOTA_IOUS = np.arange(1, 20) / 20 - _ROUNDING
_KEEPING_BONUS = 1000


@dataclass(frozen=True)
class Overlaps(Rows):
    """The pairs of boxes that overlap in one frame."""

    true: Ints
    found: Ints
    """(N,): ids, as in `true`."""
    iou: Floats


def best_pairs(first: Ints, second: Ints, weights: Floats) -> Ints:
    """Which of these pairs make the one-to-one matching of the greatest weight. None of weight 0 is among them."""
    (row_ids, rows), (column_ids, columns) = (np.unique(ids, return_inverse=True) for ids in (first, second))
    scores, pairs = np.zeros((len(row_ids), len(column_ids))), np.zeros((len(row_ids), len(column_ids)), int)
    scores[rows, columns], pairs[rows, columns] = weights, np.arange(len(weights))
    chosen = linear_sum_assignment(scores, maximize=True)
    best: Ints = pairs[chosen][scores[chosen] > 0]
    return best


def score_identities(frames: Sequence[Overlaps], true_boxes: Ints, found_boxes: Ints) -> dict[str, float]:
    """Of the frames that have both true and found boxes, given how many boxes each id has in all frames."""
    nothing = Overlaps(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    frames = frames or [nothing]
    every, true_count, found_count = Overlaps.concatenate(frames), true_boxes.sum(), found_boxes.sum()
    keys, pair = np.unique(every.true * len(found_boxes) + every.found, return_inverse=True)
    true, found = np.divmod(keys, max(len(found_boxes), 1))
    lengths = true_boxes[true] + found_boxes[found]

    def jaccard(shared: Floats | Ints) -> Floats:
        index: Floats = shared / (lengths - shared)
        return index

    alignment = jaccard(np.bincount(pair, np.concatenate([_soft_matches(frame) for frame in frames])))[pair]
    starts = np.cumsum([0, *map(len, frames)])
    matched = np.concatenate(
        [
            start + best_pairs(frame.true, frame.found, frame.iou * alignment[start : start + len(frame)])
            for start, frame in zip(starts, frames, strict=False)
        ]
    )
    hits = np.array([np.bincount(pair[matched], every.iou[matched] >= least, len(keys)) for least in _HOTA_IOUS])
    detection = hits.sum(axis=1) / np.maximum(true_count + found_count - hits.sum(axis=1), 1)
    association = (hits * jaccard(hits)).sum(axis=1) / np.maximum(hits.sum(axis=1), 1)

    together = np.bincount(pair, every.iou >= MIN_TRACK_IOU).astype(float)
    matches, switches = _matches_and_switches(frames, len(true_boxes))
    shares = {
        "hota": np.sqrt(detection * association).mean(),
        "det_a": detection.mean(),
        "ass_a": association.mean(),
        "idf1": 2 * together[best_pairs(true, found, together)].sum() / max(true_count + found_count, 1),
        "mota": (matches - (found_count - matches) - switches) / max(true_count, 1),
        "recall": matches / max(true_count, 1),
        "precision": matches / max(found_count, 1),
    }
    return {name: 100 * float(share) for name, share in shares.items()} | {"id_switches": switches}


def _soft_matches(frame: Overlaps) -> Floats:
    """Each overlap as a share of all that its two boxes have."""
    groups = (np.unique(ids, return_inverse=True)[1] for ids in (frame.true, frame.found))
    of_true, of_found = (np.bincount(group, frame.iou)[group] for group in groups)
    shares: Floats = frame.iou / (of_true + of_found - frame.iou)
    return shares


def _matches_and_switches(frames: Sequence[Overlaps], true_ids: int) -> tuple[int, int]:
    """A pair of the frame before is kept if it can be. A switch is from a person's last match, however long ago."""
    latest, kept = np.full((2, true_ids), -1)
    matches = switches = 0
    for frame in frames:
        weights = (frame.iou + _KEEPING_BONUS * (kept[frame.true] == frame.found)) * (frame.iou >= MIN_TRACK_IOU)
        pairs = frame[best_pairs(frame.true, frame.found, weights)]
        matches += len(pairs)
        switches += int(np.count_nonzero((latest[pairs.true] >= 0) & (latest[pairs.true] != pairs.found)))
        kept[:] = -1
        latest[pairs.true] = kept[pairs.true] = pairs.found
    return matches, switches
