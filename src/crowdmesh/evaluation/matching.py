"""Pairing what was found with the truth, one to one, over sparse graphs of near neighbours."""

from itertools import chain

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats, Ints
from crowdmesh.geometry.boxes import box_iou

MIN_IOU = 0.3


def match_boxes(true: Floats, found: Floats) -> tuple[Ints, Ints]:
    """The rows of each that pair up: the assignment with the most overlap in all, less the pairs under `MIN_IOU`."""
    if not (len(true) and len(found)):
        return np.zeros(0, int), np.zeros(0, int)
    near = (_within_own_size(true, found) + _within_own_size(found, true).T).tocoo()
    # Each true box also has a column of its own, which stands for being missed.
    costs = sparse.coo_array((2 - box_iou(true[near.row], found[near.col]), (near.row, near.col)), near.shape)
    rows, columns = min_weight_full_bipartite_matching(sparse.hstack([costs, 2 * sparse.eye_array(len(true))], "csr"))
    rows, columns = rows[columns < len(found)], columns[columns < len(found)]
    close = box_iou(true[rows], found[columns]) >= MIN_IOU
    return rows[close], columns[close]


def count_joint_matches(true: Floats, found: Floats, thresholds: tuple[float, ...]) -> list[int]:
    """For each distance, the most pairs of true (N, J, 3) and found (M, J, 3) joints of one kind within it.

    Joints that are NaN take no part.
    """
    reach = max(thresholds)

    def tree(joints: Floats) -> KDTree:
        people, kinds = np.nonzero(np.isfinite(joints[..., 0]))
        # A fourth axis sets the kinds out of each other's reach.
        return KDTree(np.column_stack([joints[people, kinds], 2 * reach * kinds]))

    true_tree, found_tree = tree(true), tree(found)
    pairs = true_tree.sparse_distance_matrix(found_tree, reach, output_type="ndarray")
    counts = []
    for threshold in thresholds:
        close = pairs[pairs["v"] <= threshold]
        graph = sparse.csr_array((np.ones(len(close), bool), (close["i"], close["j"])), (true_tree.n, found_tree.n))
        counts.append(int(np.count_nonzero(maximum_bipartite_matching(graph) >= 0)))
    return counts


def _within_own_size(boxes: Floats, others: Floats) -> sparse.csr_array:
    """The others that are centred within each box's longer side. Of two that overlap, the larger finds the pair."""
    centres, other_centres = ((each[:, :2] + each[:, 2:]) / 2 for each in (boxes, others))
    near = KDTree(other_centres).query_ball_point(centres, (boxes[:, 2:] - boxes[:, :2]).max(axis=1), p=np.inf)
    columns = np.fromiter(chain.from_iterable(near), int)
    starts = np.cumsum([0, *map(len, near)])
    return sparse.csr_array((np.ones(len(columns), bool), columns, starts), (len(boxes), len(others)))
