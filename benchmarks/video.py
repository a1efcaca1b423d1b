"""Videos, on an otherwise idle machine.

python benchmarks/video.py painted                  # feet, jumps and a carried camera, against exact truth
python benchmarks/video.py long CLIP --minutes 2 20  # memory and time, on the clip played over and over
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import av
import numpy as np
from yardstick import run_command

import crowdmesh
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.evaluation.matching import match_boxes
from crowdmesh.export.mp4 import write_mp4
from crowdmesh.simulation.filming import PaintedFootage
from crowdmesh.simulation.videos import simulate_video

CLIPS = [
    *({"camera_motion": motion} for motion in ("fixed", "turning", "carried", "carried")),
    *[{"seconds": 2, "people": 3, "jumpers": 3, "distances": (4.5, 7)}] * 2,
]
FIRST_SEED = 100


def pairs(truth, video):
    """Each true person's rows and those of the track that is on them most often, in the frames that both have."""
    votes = defaultdict(Counter)
    for frame in range(0, len(truth.times), 3):
        true, found = truth.frame(frame), video.frame(frame)
        for row, column in zip(*match_boxes(true.boxes, found.boxes), strict=True):
            votes[true.ids[row]][found.ids[column]] += 1
    for person, tracks in votes.items():
        true, found = truth.motion_of(person), video.motion_of(tracks.most_common(1)[0][0])
        yield true[np.isin(true.frames, found.frames)], found[np.isin(found.frames, true.frames)]


def measure(truth, video, figures):
    for true, found in pairs(truth, video):
        ankles = video.to_world(found.frames, found.bodies.keypoints()[:, keypoint_pair("ankle")])
        moves = np.linalg.norm(np.diff(ankles, axis=0), axis=-1)
        figures["a planted foot's move in a frame, mm"].extend(1000 * moves[true.planted[1:] & true.planted[:-1]])
        limbs = [rows.bodies.keypoints()[:, 5:17] - rows.bodies.pelvis[:, None] for rows in (true, found)]
        figures["joint error, mm"].extend(1000 * np.linalg.norm(np.subtract(*limbs), axis=-1).mean(axis=1))
        figures["facing error, degrees"].extend(abs((true.facing - found.facing + 180) % 360 - 180))
        if true.elevation.max() > 0.3:
            figures["jump by the lowest point, error in cm"].append(
                100 * abs(found.elevation.max() - true.elevation.max())
            )
            pelvis = [
                each.to_world(rows.frames, rows.bodies.pelvis)[:, 2] for each, rows in ((truth, true), (video, found))
            ]
            rises = [height.max() - height[0] for height in pelvis]
            figures["jump by the pelvis, error in cm"].append(100 * abs(rises[0] - rises[1]))
        elif abs(true.velocity).max() < 0.05:
            spots = video.to_world(found.frames, found.places.position)
            figures["drift while standing, cm"].append(100 * np.linalg.norm(np.ptp(spots, axis=0)))
    true_path, path = (each.world_from_camera[:, :2, 3] for each in (truth, video))
    if (length := np.linalg.norm(np.diff(true_path, axis=0), axis=1).sum()) > 1:
        figures["carried camera's worst error, % of its path"].append(
            100 * np.linalg.norm(path - true_path, axis=1).max() / length
        )


def painted(folder, _):
    figures = defaultdict(list)
    for seed, options in enumerate(CLIPS, FIRST_SEED):
        truth = simulate_video(np.random.default_rng(seed), **options)
        write_mp4(
            (frame.pixels() for frame in PaintedFootage(truth, seed).frames()), truth.times, folder / "clip.mp4", 18
        )
        measure(truth, crowdmesh.reconstruct(folder / "clip.mp4", focal=truth.shots[0].camera.fx), figures)
    print("| Measure | Count | Median | Mean | Most |\n" + "|---" * 5 + "|")
    for name, values in figures.items():
        print(f"| {name} | {len(values)} | {np.median(values):.1f} | {np.mean(values):.1f} | {np.max(values):.1f} |")


def repeat(clip, seconds, path):
    with av.open(path, "w") as output:
        with av.open(clip) as source:
            stream, offset = output.add_stream_from_template(source.streams.video[0]), 0
        while True:
            with av.open(clip) as source:
                for packet in source.demux(video=0):
                    if packet.dts is not None:
                        if (packet.dts + offset) * packet.time_base >= seconds:
                            return
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        output.mux(packet)
                offset += source.streams.video[0].duration


def long(folder, options):
    print(
        "| Minutes | Reconstructing, s | Its memory, GB | Default outputs, s | Their memory, GB |\n" + "|---" * 5 + "|"
    )
    for minutes in options.minutes:
        repeat(options.clip, 60 * minutes, clip := folder / f"{minutes}.mp4")
        cells = []
        for outputs in (["--outputs", "scene"], []):
            start = time.perf_counter()
            memory = run_command("reconstruct", clip, "-o", folder / "out", *outputs)
            cells += [f"{time.perf_counter() - start:.1f}", f"{memory:.2f}"]
        print(f"| {minutes:g} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["painted", "long"])
    parser.add_argument("clip", type=Path, nargs="?")
    parser.add_argument("--minutes", type=float, nargs="+", default=[2, 20])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        {"painted": painted, "long": long}[arguments.case](Path(name), arguments)
