"""A video's tables: `tracks.csv`, `people.csv`, PedPy's `trajectories.txt` and MOTChallenge's `mot.txt`."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.export.table import encode_columns, encode_numbers, rounded_columns
from crowdmesh.files import replacing
from crowdmesh.measures.paths import Columns, PathTotals, Steps, ground_speed, peopled_shots, ratio, steps
from crowdmesh.scene.overhead import has_z_up
from crowdmesh.scene.reconstruction import SUPPORTS
from crowdmesh.scene.video import Motion, VideoReconstruction

_MOST_TIME_ROUNDING = 0.25
"""Of a frame, at a constant rate. Some containers keep times in whole milliseconds."""


def tracks_table(video: VideoReconstruction) -> Columns:
    """The columns of `tracks.csv`, with a row for each person and frame."""
    parts = [rounded_columns(part) for part in (_track_rows(video, 0, Motion.none()), *_track_chunks(video))]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def tracked_people_table(video: VideoReconstruction) -> Columns:
    """The columns of a video's `people.csv`, with a row for each person."""
    totals = PathTotals(video)
    for shot in video.shots:
        for rows in steps(video, shot):
            totals.add(rows)
    return rounded_columns(totals.table())


def write_tracks(video: VideoReconstruction, path: Path) -> None:
    _write(path, [",".join(_track_rows(video, 0, Motion.none()))], map(encode_numbers, _track_chunks(video)))


def write_people(video: VideoReconstruction, path: Path) -> None:
    _write(path, [], [encode_columns(tracked_people_table(video))])


def write_mot(video: VideoReconstruction, path: Path) -> None:
    """Frames count from the start of the file. They, the ids and the pixels count from 1."""

    def rows(motion: Motion) -> Columns:
        (x0, y0, x1, y1), unused = motion.boxes.T, np.full(len(motion), -1)
        boxes = {"box_left": x0 + 1, "box_top": y0 + 1, "box_width": x1 - x0, "box_height": y1 - y0}
        numbers = {"frame": motion.frames + video.first_frame + 1, "id": motion.ids + 1}
        return {**numbers, **boxes, "score": motion.scores, **dict.fromkeys("xyz", unused)}

    _write(path, [], (encode_numbers(rows(motion)) for motion in video.motion()))


def write_trajectories(video: VideoReconstruction, path: Path) -> None:
    """PedPy assumes a constant rate, so paths are sampled at the video's mean one."""
    elapsed, shots = video.times - video.times[0], peopled_shots(video)
    rate = (len(elapsed) - 1) / elapsed[-1] if elapsed[-1] else video.fps
    # PedPy finds the rate and the unit by searching these lines for words, so they hold no text of the user's.
    header = [f"# framerate: {rate:.10g} fps", f"# frame 0 is at {video.times[0]:.5f} s"]
    if not all(has_z_up(video.shots[index]) for index in shots):
        header += ["# the z of your frame is not up, so these are on the ground under the camera"]
    if len(shots) > 1:
        header += ["# each shot has its own world frame: select one shot's frames before you measure"]
        logging.getLogger(__name__).warning("%s has %d shots, each with its own world frame", path.name, len(shots))
    clock = elapsed * rate
    unevenness = np.abs(clock - np.arange(len(clock))).max()
    slack = 1e-6 + unevenness * (unevenness < _MOST_TIME_ROUNDING)
    samples = (_sampled(rows, clock, slack, index) for index in shots for rows in steps(video, video.shots[index]))
    _write(path, [*header, "# id frame x/m y/m z/m shot"], (encode_numbers(rows, b" ") for rows in samples))


def _track_chunks(video: VideoReconstruction) -> Iterator[Columns]:
    for index, shot in enumerate(video.shots):
        for motion in video.motion(shot.start, shot.stop):
            yield _track_rows(video, index, motion)


def _track_rows(video: VideoReconstruction, shot: int, motion: Motion) -> Columns:
    places = motion.places
    return {
        "frame": motion.frames,
        "time_s": video.times[motion.frames],
        "id": motion.ids,
        "shot": np.full(len(motion), shot),
        **dict(zip(("x_m", "y_m", "z_m"), video.to_world(motion.frames, places.position).T, strict=True)),
        **dict(zip(("vx_m_s", "vy_m_s", "vz_m_s"), motion.velocity.T, strict=True)),
        "speed_m_s": ground_speed(video.shots[shot], motion),
        "facing_deg": motion.facing.round(1) % 360,
        "elevation_m": motion.elevation,
        "support": np.take(SUPPORTS, places.support),
        "inferred": motion.inferred.astype(int),
        "distance_m": np.linalg.norm(places.position, axis=1),
        "distance_std_m": places.distance_std,
        "score": motion.scores,
        **dict(zip(("left_planted", "right_planted"), motion.planted.T.astype(int), strict=True)),
        **dict(zip(("box_x0", "box_y0", "box_x1", "box_y1"), motion.boxes.T, strict=True)),
    }


def _sampled(rows: Steps, clock: Floats, slack: float, shot: int) -> Columns:
    """Positions at the whole numbers of `clock` (F,), which is each frame's time in samples, good to `slack`."""
    now, before = clock[rows.frames], clock[rows.frames - ~rows.is_first]
    first = np.where(rows.is_first, np.ceil(now - slack), np.floor(before + slack) + 1).astype(int)
    counts = np.floor(now + slack).astype(int) + 1 - first
    row = np.repeat(np.arange(len(rows)), counts)
    samples = first[row] + np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    back = np.nan_to_num(ratio(now[row] - samples, (now - before)[row]))
    x, y, z = (rows.position[row] + back[:, None] * (rows.previous - rows.position)[row]).T
    return {"id": rows.ids[row], "frame": samples, "fine_x": x, "fine_y": y, "z": z, "shot": np.full(len(row), shot)}


def _write(path: Path, header: Iterable[str], pieces: Iterable[bytes]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines(f"{line}\n".encode() for line in header)
        file.writelines(pieces)
