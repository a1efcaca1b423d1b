"""A painted crowd with known truth, as a photo or a video, and how near its reconstruction comes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.batch.source import Source
from crowdmesh.batch.store import ResultStore
from crowdmesh.evaluation.matching import match_boxes
from crowdmesh.export.pictures import encode_png
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.pipeline.api import reconstruct
from crowdmesh.pipeline.outputs import DEMO_PHOTO, DEMO_VIDEO, choose_outputs
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.video.result import Video
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.video import VideoReconstruction
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.filming import PaintedFootage
from crowdmesh.simulation.pictures import paint_crowd
from crowdmesh.simulation.poses import Activity
from crowdmesh.simulation.videos import simulate_video

# Metres to the right, metres ahead, standing height, degrees turned from the camera, activity; from left to right.
_PEOPLE: list[tuple[float, float, float, float, Activity]] = [
    (-2.9, 6.4, 1.82, 50, "walk"),
    (-2.6, 9.5, 1.68, 15, "stand"),
    (-0.7, 5.2, 1.66, 10, "stand"),
    (0.05, 5.0, 1.15, -10, "stand"),
    (1.6, 10.5, 1.76, -30, "walk"),
    (2.0, 7.0, 1.62, 40, "stand"),
    (3.0, 6.8, 1.79, -45, "stand"),
]


@dataclass(frozen=True)
class PaintedCrowd:
    pixels: Pixels
    camera: Camera
    ground: Ground
    boxes: Floats
    heights: Floats
    positions: Floats
    """(N, 3) in the camera frame: the point on the ground under each pelvis."""

    def found_in(self, scene: Reconstruction) -> Ints:
        """(N,): each true person's number in the scene, or -1 if they were missed."""
        true_rows, found_rows = match_boxes(self.boxes, scene.boxes)
        numbers = np.full(len(self.boxes), -1)
        numbers[true_rows] = found_rows
        return numbers


def run_demo(out: Path, seed: int = 0, true_lens: bool = False) -> tuple[PaintedCrowd, Scene, Path]:
    """The truth, the scene found from its pixels, and the folder under `out` that holds both."""
    store = ResultStore(out, [Source(PurePosixPath("demo.png"))])
    truth = paint_demo(seed)
    scene = reconstruct(truth.pixels, focal=truth.camera.fx if true_lens else None)
    scene = replace(scene, image=DEMO_PHOTO)
    files = scene.encode(choose_outputs(None)) | {DEMO_PHOTO: encode_png(truth.pixels)}
    store.put(0, "", files, force=False)
    return truth, scene, store.folder(0)


@dataclass(frozen=True)
class Followed:
    """A true person, and the track that is on them most often."""

    number: int
    """The track's id, or -1 if they were missed."""
    share: float
    """Of their frames, those in which that track is on them."""
    true_metres: float
    found_metres: float
    """From the first of those frames to the last, in a straight line."""


def run_video_demo(out: Path, seed: int = 0, true_lens: bool = False) -> tuple[VideoReconstruction, Video, Path]:
    """The truth, the result from its pixels, and the folder under `out` that holds both."""
    from crowdmesh.export.mp4 import write_mp4  # The photo's demo need not wait for FFmpeg to load.

    store = ResultStore(out, [Source(PurePosixPath("demo-video.mp4"), kind="video")])
    truth = simulate_demo(seed)
    with store.workspace(0) as work, store.writing():
        frames = PaintedFootage(truth, seed).frames()
        write_mp4((frame.pixels() for frame in frames), truth.times, work / DEMO_VIDEO, crf=18)
        video = reconstruct(work / DEMO_VIDEO, start=0, focal=truth.shots[0].camera.fx if true_lens else None)
        store.put(0, "", {path.name: path for path in [*video.save(work), work / DEMO_VIDEO]}, force=False)
    store.remove_workspace(0)
    return truth, replace(video, footage=None), store.folder(0)


def simulate_demo(seed: int = 0) -> VideoReconstruction:
    return simulate_video(np.random.default_rng(seed), seconds=4, fps=15, people=5, camera_motion="carried")


def followed_in(video: VideoReconstruction, truth: VideoReconstruction) -> list[Followed]:
    """For each true person."""
    paired: dict[tuple[int, int], list[Floats]] = defaultdict(list)
    for frame in range(len(truth.times)):
        true, found = truth.frame(frame), video.frame(frame)
        for row, column in zip(*match_boxes(true.boxes, found.boxes), strict=True):
            one, other = true.people[row], found.people[column]
            paired[one.number, other.number].append(np.array([one.world_position[:2], other.world_position[:2]]))

    def followed(person: int, frames: int) -> Followed:
        own = {number: spots for (true, number), spots in paired.items() if true == person}
        if not own:
            return Followed(-1, 0, 0, 0)
        number, spots = max(own.items(), key=lambda item: len(item[1]))
        return Followed(number, len(spots) / frames, *np.linalg.norm(spots[-1] - spots[0], axis=1).tolist())

    return [followed(track.id, track.last_frame + 1 - track.first_frame) for track in truth.tracks.values()]


def paint_demo(seed: int = 0) -> PaintedCrowd:
    """Six adults and a child in a square. The seed changes their poses and clothes, and the scenery."""
    rng = np.random.default_rng(seed)
    camera, ground = Camera.from_fov(1280, 720, 62), Ground(up_from_tilt(np.radians(12), np.radians(1)), 2.2)
    right, ahead, heights, turns = np.array([person[:4] for person in _PEOPLE]).T
    spots = np.column_stack([right, ahead, 0 * right])
    bodies = arrange_people(ground, spots, heights, rng, [person[4] for person in _PEOPLE], np.radians(turns))
    picture = paint_crowd(bodies, ground, camera, rng)
    positions = bodies.pelvis - ground.elevation(bodies.pelvis)[:, None] * ground.normal
    return PaintedCrowd(picture.pixels, camera, ground, picture.boxes, heights, positions)
