"""Crossings of three lines across the busy part of a scene, from a video's result and from the true paths.

    python benchmarks/counts.py RESULT TRUTH

TRUTH is a truth.json whose people have `world` points, on the ground under the first frame's camera. The lines come
from the truth alone. They lie across the main direction of walking, at the quartiles of the distance walked.
"""

import json
import sys
from pathlib import Path

import numpy as np

from crowdmesh.evaluation.true_tracks import read_true_tracks
from crowdmesh.measures import measure
from crowdmesh.measures.lines import DIRECTIONS
from crowdmesh.scene.overhead import with_z_up
from crowdmesh.scene.video_storage import read_video

MARGIN_METRES = 0.3


def true_paths(labels):
    paths = (labels.world[labels.ids == person] for person in np.unique(labels.ids))
    return [path[np.isfinite(path).all(axis=1)] for path in paths]


def busy_lines(paths):
    """(3, 2, 2). Each spans the middle 90% of the walking."""
    moves, points = np.vstack([np.diff(path, axis=0) for path in paths]), np.vstack([path[1:] for path in paths])
    along = np.linalg.eigh(moves.T @ moves)[1][:, -1]
    along *= np.sign(along[np.abs(along).argmax()])
    across, weighted = along[::-1] * (-1, 1), {"weights": np.abs(moves @ along), "method": "inverted_cdf"}
    # A quantile is one of the points, and no line should pass exactly through one.
    places = np.quantile(points @ along, [0.25, 0.5, 0.75], **weighted) + 1e-4
    return places[:, None, None] * along + np.quantile(points @ across, [0.05, 0.95], **weighted)[:, None] * across


def true_counts(paths, line):
    """By the rule of `measure`, a step at a time and with none of its code."""
    length = np.linalg.norm(line[1] - line[0])
    along, counts = (line[1] - line[0]) / length, [0, 0]
    for path in paths:
        x, left = (path - line[0]) @ along, (path - line[0]) @ (along[::-1] * (-1, 1))
        clear, net = np.hypot(x - x.clip(0, length), left) > MARGIN_METRES, 0
        for now in range(1, len(path) * clear.any()):
            if (left[now] > 0) != (left[now - 1] > 0):
                at = x[now] + (x[now - 1] - x[now]) * left[now] / (left[now] - left[now - 1])
                net += (1 if left[now] > 0 else -1) * (0 <= at <= length)
            if net and (clear[now] or now == len(path) - 1):
                counts[int(net > 0)] += 1
                net = 0
    return counts


def compare(result, truth):
    video, labels = read_video(Path(result)), read_true_tracks(Path(truth)).labels
    if not np.isfinite(labels.world).any():
        sys.exit(f"{truth} has no world points")
    paths, shot = true_paths(labels), video.shots[0]
    lines = busy_lines(paths)
    world_from_ground = shot.view.to_world * shot.view.to_ground.inv()
    ours = [with_z_up(shot, world_from_ground.apply(np.c_[line, [0, 0]]))[:, :2] for line in lines]
    totals = measure(video, ours, margin=MARGIN_METRES).line_totals
    for row, line in enumerate(lines):
        true, found = true_counts(paths, line), [int(totals[direction][row]) for direction in DIRECTIONS]
        error = round(100 * (sum(found) / max(sum(true), 1) - 1), 1)
        yield {"line": line.ravel().round(2).tolist(), "true": true, "found": found, "error_pct": error}


if __name__ == "__main__":
    for figures in compare(*sys.argv[1:]):
        print(json.dumps(figures))
