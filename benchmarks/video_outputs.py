"""The time and size of a video's outputs: python benchmarks/video_outputs.py [--seconds 10 600] [--footage FILE]

Ten people are in view at 30 fps. Each walks in a circle for 20 seconds, and then another takes their place.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from crowdmesh.export.mp4 import write_mp4
from crowdmesh.footage import open_video
from crowdmesh.pipeline.outputs import VIDEO_FILES, video_names
from crowdmesh.pipeline.video.writing import write_video_files
from crowdmesh.scene.video_storage import read_video, write_video

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from smpl_stand_in import stand_in_arrays
from walking import circling, walking

FPS, SECONDS_IN_VIEW = 30, 20
LONGEST_OVERLAY = 10
"""Seconds. Its cost for each frame does not depend on the length."""


def stored_result(seconds, people, folder):
    frames, stay = round(seconds * FPS), SECONDS_IN_VIEW * FPS
    spans = [range(start, min(start + stay, frames)) for start in range(0, frames, stay) for _ in range(people)]
    paths = [circling((i % 5 * 1.4 - 2.8, 7 + i % people * 7 / people), 1, 1.2, i) for i in range(len(spans))]
    video = walking(paths, np.arange(frames) / FPS, dict(enumerate(spans)), camera_motion="turning")
    write_video(video, folder / "video.npz")
    return read_video(folder)


def footage_of(video, folder):
    """A panning texture at 720p."""
    texture = np.random.default_rng(0).integers(60, 200, (90, 320, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = (np.roll(texture, 2 * frame, axis=1)[:, :1280].copy() for frame in range(len(video.times)))
    write_mp4(frames, video.times, folder / "source.mp4")
    return folder / "source.mp4"


def writers(video, footage, folder):
    """By name: a function of the path to write."""
    np.savez(body := folder / "body.npz", **stand_in_arrays())
    for name in video_names(VIDEO_FILES, has_pixels=len(video.times) <= LONGEST_OVERLAY * FPS):
        if not name.endswith(".mp4"):
            yield name, lambda path: write_video_files(video, None, path.parent, [path.name], body)
        elif len(video.times) <= LONGEST_OVERLAY * FPS:
            opened = open_video(footage or footage_of(video, folder))
            yield name, lambda path, opened=opened: write_video_files(video, opened, path.parent, [path.name])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 600])
    parser.add_argument("--people", type=int, default=10)
    parser.add_argument("--footage", type=Path, help="a video to draw on")
    parser.add_argument("--only", nargs="+", help="names from the first column")
    options = parser.parse_args()
    print("| Output | Video, s | Tracks | Wall, s | CPU, s | CPU, ms a frame | MB |\n" + "|---" * 7 + "|")
    for seconds in options.seconds:
        with tempfile.TemporaryDirectory() as name:
            video = stored_result(seconds, options.people, folder := Path(name))
            for output, write in writers(video, options.footage, folder):
                if options.only and output not in options.only:
                    continue
                wall, cpu = time.perf_counter(), time.process_time()
                write(path := folder / "out" / output)
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
                figures = f"{wall:.2f} | {cpu:.2f} | {1000 * cpu / len(video.times):.2f} | {size / 1e6:.1f}"
                print(f"| {output} | {seconds:g} | {len(video.tracks)} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
