"""Speed and memory, in yardsticks (see yardstick.py). Run it on an otherwise idle machine.

    python benchmarks/speed.py DATA -o runs/speed [--cases photos keypoints gigapixel exports]

DATA holds photos/skiers_five.jpg and multiviewx/.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

from scenes import gigapixel_scene, keypoint_scene
from yardstick import median_seconds, run_command, yardstick_seconds

import crowdmesh
from crowdmesh.evaluation import evaluate
from crowdmesh.export import OUTPUT_FILES
from crowdmesh.scene.storage import named_joints


def fresh_command(*arguments):
    """A new folder each time, so that nothing is skipped as finished."""
    with tempfile.TemporaryDirectory() as out:
        return run_command("reconstruct", *arguments, "-o", out)


def photos(data, folder):
    skiers = data / "photos" / "skiers_five.jpg"
    yield (
        "skiers_five.jpg, warm, file to meshes",
        median_seconds(lambda: crowdmesh.reconstruct(skiers).bodies.vertices(), 9),
    )
    frames = sorted((data / "multiviewx" / "images").iterdir())[::10]
    cameras = [data / "multiviewx" / "cameras" / f"{frame.stem[:2]}.json" for frame in frames]

    def all_frames():
        for frame, camera in zip(frames, cameras, strict=True):
            crowdmesh.reconstruct(frame, camera=camera).bodies.vertices()

    yield f"a multiviewx frame, warm, mean of {len(frames)}", median_seconds(all_frames, 3) / len(frames)
    yield "skiers_five.jpg, whole command, default outputs", median_seconds(lambda: fresh_command(skiers), 5)


def keypoints(data, folder):
    for count in (500, 5000):
        keypoint_scene(scene := folder / str(count), count)
        options = (
            "--keypoints",
            scene / "keypoints.json",
            "--camera",
            scene / "cameras" / "camera.json",
            "--outputs",
            "scene",
        )
        yield (
            f"{count} people from keypoints, whole command",
            median_seconds(lambda options=options: fresh_command(*options), 3),
        )


def gigapixel(data, folder):
    # Painted apart, because a child process's peak memory starts from its parent's.
    painter = multiprocessing.get_context("spawn").Process(target=gigapixel_scene, args=(folder,))
    painter.start()
    painter.join()
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        memory = run_command(
            "reconstruct", folder / "crowd.jpg", "--camera", folder / "cameras" / "camera.json", "-o", out
        )
        seconds, figures = time.perf_counter() - start, evaluate(out, folder / "truth.json")
    quality = ", ".join(f"{name} {figures[name]:.2f}" for name in ("recall", "rp", "ppds", "pa_ppds"))
    yield f"1 gigapixel, whole command: {memory:.2f} GB, {quality}", seconds


def exports(data, folder):
    for count in (20, 200, 2000):
        keypoint_scene(inputs := folder / str(count), count)
        camera = inputs / "cameras" / "camera.json"
        scene = crowdmesh.reconstruct(keypoints=inputs / "keypoints.json", camera=camera)
        for output in OUTPUT_FILES:
            yield (
                f"{output}, {count} people",
                median_seconds(lambda scene=scene, output=output, out=inputs / "crowd": scene.save(out, [output]), 1),
            )
        bodies = {"joints": named_joints(scene.bodies)[:, :17], "joint_order": "coco"}
        yield (
            f"place, {count} people",
            median_seconds(lambda bodies=bodies, camera=camera: crowdmesh.place(bodies, camera=camera), 1),
        )
        scene.save(inputs / "crowd", ["scene"])
        yield (
            f"evaluate, {count} people",
            median_seconds(lambda inputs=inputs: evaluate(inputs, inputs / "truth.json"), 1),
        )


def main():
    cases = {case.__name__: case for case in (gigapixel, photos, keypoints, exports)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a folder for the simulated inputs")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    arguments = parser.parse_args()
    for name in arguments.cases:
        yardstick = yardstick_seconds()
        print(f"yardstick: {yardstick:.3f} s")
        for label, seconds in cases[name](arguments.data, arguments.out / name):
            print(f"{seconds / yardstick:8.2f} yardsticks {seconds:8.3f} s  {label}", flush=True)


if __name__ == "__main__":
    main()
