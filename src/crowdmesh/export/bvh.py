"""Each person's motion as BVH, in metres with y up."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from scipy.spatial.transform import Rotation

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import JOINTS, PARENTS
from crowdmesh.export.animation import Animation, write_each_person
from crowdmesh.export.meshes import Y_UP_FROM_Z_UP, text_lines
from crowdmesh.export.rig import rest_turns
from crowdmesh.scene.video import VideoReconstruction

_ORDER = "YZX"
"""The middle angle is the one that locks at 90°. Bodies turn about y and bend about x, and seldom lean that far."""
_END_LENGTHS = {"head": 0.1, "hand": 0.05, "foot": 0.03}
"""In standing heights."""


def write_bvh(video: VideoReconstruction, folder: Path) -> list[Path]:
    """`person_N.bvh` for everyone."""
    return write_each_person(video, Y_UP_FROM_Z_UP.rotation, folder, ".bvh", partial(_write, video.fps))


def _write(fps: float, animation: Animation, file: IO[bytes]) -> None:
    body = animation.at_rest()
    rest = body.placed(body.posed().joints)[0]
    motion = ["MOTION", f"Frames: {len(animation.times)}", f"Frame Time: {1 / fps:.9f}", ""]
    file.write("\n".join(["HIERARCHY", *_hierarchy(0, rest, animation.track.height), *motion]).encode())
    order, last = list(_depth_first(0)), np.zeros((len(JOINTS), 3))
    for frames in animation.steps():
        turns = Rotation.from_quat(animation.turns[frames][:, order].reshape(-1, 4))
        angles = turns.as_euler(_ORDER, degrees=True, suppress_warnings=True).reshape(-1, *last.shape)
        angles = _continuous(np.concatenate([last[None], angles]))[1:]
        root, last = animation.pelvis[frames] + turns[:: len(JOINTS)].apply(rest[0]), angles[-1]
        template = b"%.4f %.4f %.4f" + b" %.2f" * last.size + b"\n"
        file.write(text_lines(template, np.hstack([root, angles.reshape(len(root), -1)])))


def _children(joint: int) -> list[int]:
    return [child for child, parent in enumerate(PARENTS) if parent == joint]


def _depth_first(joint: int) -> Iterator[int]:
    yield joint
    for child in _children(joint):
        yield from _depth_first(child)


def _hierarchy(joint: int, rest: Floats, height: float) -> list[str]:
    def block(title: str, offset: Floats, *lines: str) -> list[str]:
        return [title, "{", *(f"\t{line}" for line in ("OFFSET {:.5f} {:.5f} {:.5f}".format(*offset), *lines)), "}"]

    name, turns = JOINTS[joint], " ".join(f"{axis}rotation" for axis in _ORDER)
    below = [line for child in _children(joint) for line in _hierarchy(child, rest, height)]
    if not joint:
        return block(f"ROOT {name}", np.zeros(3), f"CHANNELS 6 Xposition Yposition Zposition {turns}", *below)
    below = below or block("End Site", height * _END_LENGTHS[name.split("_")[-1]] * rest_turns()[joint, :, 1])
    return block(f"JOINT {name}", rest[joint] - rest[PARENTS[joint]], f"CHANNELS 3 {turns}", *below)


def _continuous(degrees: Floats) -> Floats:
    """A rotation has two sets of Euler angles (T, J, 3), up to whole turns. Take the nearest to the last frame's."""

    def step_to(angles: Floats) -> Floats:
        change = angles[1:] - degrees[:-1]
        size: Floats = abs(change - 360 * np.rint(change / 360)).sum(axis=-1)
        return size

    twin = degrees * (1, -1, 1) + 180
    swapped = np.logical_xor.accumulate(step_to(twin) < step_to(degrees))
    return np.unwrap(
        np.concatenate([degrees[:1], np.where(swapped[..., None], twin[1:], degrees[1:])]), axis=0, period=360
    )
