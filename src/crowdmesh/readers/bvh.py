"""Motion capture in the BVH format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.rotations import rotate, rotation_matrix
from crowdmesh.readers.documents import reading


@dataclass(frozen=True)
class Clip:
    """Joints in the file's own units and axes. The end of a chain is named after its parent, plus `_end`."""

    positions: dict[str, Floats]
    """(T, 3) for each joint."""
    rotations: dict[str, Floats]
    """(T, 3, 3): each joint's whole turn from the rest pose."""
    seconds_per_frame: float


def read_bvh(path: Path) -> Clip:
    with reading(path, "BVH", IndexError, StopIteration):
        hierarchy, _, motion = path.read_text(encoding="utf-8-sig", errors="replace").partition("MOTION")
        _, frame_count, _, _, seconds, *values = motion.split()
        frames = np.array(values, dtype=float).reshape(int(frame_count), -1)
        if not np.isfinite(frames).all() or not float(seconds) > 0:
            raise ValueError("a value is not a finite number, or the frame time is not positive")
        return Clip(*_animate(hierarchy.split(), frames), float(seconds))


def _animate(words: list[str], frames: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
    positions: dict[str, Floats] = {"": np.zeros((len(frames), 3))}
    rotations: dict[str, Floats] = {"": np.tile(np.eye(3), (len(frames), 1, 1))}
    chain, tokens, channels = [""], iter(words), iter(frames.T)
    for token in tokens:
        if token in ("ROOT", "JOINT", "End"):
            chain.append(f"{chain[-1]}_end" if token == "End" else next(tokens))
        elif token == "}":
            chain.pop()
        elif token == "OFFSET":
            parent, joint = chain[-2:]
            offset = np.tile([float(next(tokens)) for _ in range(3)], (len(frames), 1))
            positions[joint] = positions[parent] + rotate(rotations[parent], offset)
            rotations[joint] = rotations[parent]
        elif token == "CHANNELS":
            for name in [next(tokens).lower() for _ in range(int(next(tokens)))]:
                axis, values = "xyz".index(name[0]), next(channels)
                if name.endswith("position"):
                    offset[:, axis] = values
                else:
                    rotations[joint] = rotations[joint] @ rotation_matrix(np.outer(np.radians(values), np.eye(3)[axis]))
            positions[joint] = positions[parent] + rotate(rotations[parent], offset)
    if next(channels, None) is not None:
        raise ValueError("its frames hold more values than its joints have channels")
    del positions[""], rotations[""]
    return positions, rotations
