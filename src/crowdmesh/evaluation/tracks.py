"""From a video's result and its true tracks to figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.evaluation.identities import MIN_TRACK_IOU, Overlaps, best_pairs, score_identities
from crowdmesh.evaluation.true_tracks import Labels, TrueTracks
from crowdmesh.geometry.boxes import box_area, box_intersection, box_iou
from crowdmesh.scene.overhead import with_z_up
from crowdmesh.scene.records import Rows
from crowdmesh.scene.video import Motion, VideoReconstruction

_SPEED_SECONDS = 1.0
_IGNORED_SHARE = 0.5


@dataclass(frozen=True)
class _Matches(Rows):
    """A row for each true person in each frame in which they were found."""

    frames: Ints
    ids: Ints
    """(N, 2): the true and the found."""
    world: Floats
    """(N, 2, 2): likewise."""
    height: Floats
    position_error: Floats
    joint_errors: Floats
    """(N, J)"""


def score_tracks(truth: TrueTracks, video: VideoReconstruction) -> dict[str, float]:
    """Every figure that the labels allow. In a frame that the result lacks, everyone counts as missed."""
    labels, read = truth.labels, video.first_frame + len(video.times)
    frame_count = truth.frame_count or max(int(labels.frames[-1]) + 1, read)
    covered = max(min(read, frame_count) - video.first_frame, 0)
    overlaps, matches, found_boxes = [], [], np.zeros(max(video.tracks, default=-1) + 1, int)
    for motion in filter(len, video.motion(0, covered)):
        paired = []
        for frame in np.unique(motion.frames).tolist():
            rows = np.arange(*np.searchsorted(motion.frames, [frame, frame + 1]))
            own = np.arange(*np.searchsorted(labels.frames, video.first_frame + np.array([frame, frame + 1])))
            ignore = truth.ignore.get(frame + video.first_frame, np.zeros((0, 4)))
            iou, counted, (true, found) = _compare(labels[own], motion.boxes[rows], ignore, truth.partial)
            paired.append((own[true], rows[found]))
            true_ids, found_ids = labels.ids[own[labels.scored[own]]], motion.ids[rows[counted]]
            found_boxes[found_ids] += 1
            if iou.size:
                true, found = np.nonzero(iou)
                overlaps.append(Overlaps(true_ids[true], found_ids[found], iou[true, found]))
        true, found = np.hstack(paired)
        if len(true):
            matches.append(_matches(video, labels[true], motion[found]))

    true_boxes = np.bincount(labels.ids[labels.scored])
    counts = {"frames": frame_count, "frames_missing": frame_count - covered}
    counts |= {"people": int(np.count_nonzero(true_boxes)), "tracks": int(np.count_nonzero(found_boxes))}
    times = np.arange(len(video.times)) / truth.fps if truth.fps else video.times
    errors = _errors(_Matches.concatenate(matches), times, truth.fps or video.fps) if matches else ()
    figures = {
        name: float((np.nanmedian if "median" in name else np.nanmean)(values))
        for name, values in errors
        if np.isfinite(values).any()
    }
    return {**counts, **score_identities(overlaps, true_boxes, found_boxes), **figures}


def _compare(labels: Labels, boxes: Floats, ignore: Floats, partial: bool) -> tuple[Floats, Ints, tuple[Ints, Ints]]:
    """The IoU of the scored labels with the found boxes that count, the rows of those, and the rows that pair up."""
    iou = box_iou(labels.boxes[:, None], boxes)
    true, found = np.nonzero(iou >= MIN_TRACK_IOU)
    best = best_pairs(true, found, iou[true, found])
    true, found = true[best], found[best]
    counts = np.full(len(boxes), not partial)
    counts[(box_intersection(ignore[:, None], boxes) >= _IGNORED_SHARE * box_area(boxes)).any(axis=0)] = False
    counts[found] = ~labels.distractor[true]
    scored = labels.scored[true]
    return iou[labels.scored][:, counts], np.flatnonzero(counts), (true[scored], found[scored])


def _matches(video: VideoReconstruction, true: Labels, found: Motion) -> _Matches:
    position, joint_errors = found.places.position, np.full(true.joints.shape[:2], np.nan)
    if np.isfinite(true.joints).any():
        offsets = found.bodies.keypoints()[:, : true.joints.shape[1]] - true.joints
        joint_errors = np.linalg.norm(offsets - offsets[:, keypoint_pair("hip")].mean(axis=1, keepdims=True), axis=-1)
    world = with_z_up(video.shot_at(int(found.frames[0])), video.to_world(found.frames, position))
    return _Matches(
        frames=found.frames,
        ids=np.c_[true.ids, found.ids],
        world=np.stack([true.world, world[:, :2]], axis=1),
        height=found.bodies.height,
        position_error=np.linalg.norm(position - true.position, axis=1) / np.linalg.norm(true.position, axis=1),
        joint_errors=joint_errors,
    )


def _errors(matches: _Matches, times: Floats, fps: float) -> Iterator[tuple[str, Floats]]:
    """Motion is compared only while a true person stays paired with one track."""
    matches = matches[np.lexsort((matches.frames, *matches.ids.T))]
    pair = np.cumsum(np.diff(matches.ids, axis=0, prepend=matches.ids[:1]).any(axis=1))
    stride = max(round(_SPEED_SECONDS * fps), 1)
    keys = pair * (len(times) + stride) + matches.frames

    def velocities(frames: int) -> tuple[Ints, Floats, Floats]:
        """The row that many frames later, and the seconds and the velocities (N, 2, 2) to it: NaN if there is none."""
        later = np.searchsorted(keys, keys + frames).clip(max=len(keys) - 1)
        seconds = np.where(keys[later] == keys + frames, times[matches.frames[later]] - times[matches.frames], np.nan)
        return later, seconds, (matches.world[later] - matches.world) / seconds[:, None, None]

    yield "position_median_pct", 100 * matches.position_error
    true_speed, found_speed = np.linalg.norm(velocities(stride)[2], axis=-1).T
    yield "speed_mean_m_s", np.abs(found_speed - true_speed)
    later, seconds, velocity = velocities(1)
    yield (
        "acceleration_mean",
        2 * np.linalg.norm((velocity[later] - velocity)[:, 1], axis=1) / (seconds + seconds[later]),
    )
    usual_height = ndimage.median(matches.height, pair, np.arange(pair[-1] + 1))
    yield "height_wobble_cm", 100 * np.abs(matches.height - usual_height[pair])
    yield "mpjpe_mm", 1000 * matches.joint_errors
