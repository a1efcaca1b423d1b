"""Each person's keypoints as the markers of an OpenSim TRC file."""

from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from scipy.spatial.transform import Rotation

from crowdmesh.body.skeleton import KEYPOINTS, keypoint_pair
from crowdmesh.export.animation import Animation, write_each_person
from crowdmesh.export.meshes import person_name, text_lines
from crowdmesh.scene.video import VideoReconstruction

_OPENSIM_FROM_WORLD = Rotation.from_matrix(np.eye(3)[[1, 2, 0]])
"""OpenSim's x is ahead, y up and z to the right."""
_MIDPOINTS = {"Neck": keypoint_pair("shoulder"), "MidHip": keypoint_pair("hip")}


def _openpose_name(keypoint: str) -> str:
    side, _, part = keypoint.rpartition("_")
    return side[:1].upper() + part.title().replace("Toe", "BigToe")


MARKERS = (*map(_openpose_name, KEYPOINTS), *_MIDPOINTS)


def write_trc(video: VideoReconstruction, folder: Path) -> list[Path]:
    """`person_N.trc` for everyone."""
    return write_each_person(video, _OPENSIM_FROM_WORLD, folder, ".trc", partial(_write, video.fps))


def _write(fps: float, animation: Animation, file: IO[bytes]) -> None:
    count, rate = len(animation.times), f"{fps:.6f}"
    facts = {"DataRate": rate, "CameraRate": rate, "NumFrames": count, "NumMarkers": len(MARKERS), "Units": "m"}
    facts |= {"OrigDataRate": rate, "OrigDataStartFrame": 1, "OrigNumFrames": count}
    header = [
        ["PathFileType", "4", "(X/Y/Z)", f"{person_name(animation.track.id)}.trc"],
        list(facts),
        list(map(str, facts.values())),
        ["Frame#", "Time", *(cell for name in MARKERS for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(MARKERS) + 1) for axis in "XYZ")],
        [],
    ]
    file.write("".join("\t".join(cells) + "\n" for cells in header).encode())
    for frames in animation.steps():
        keypoints = animation.bodies(frames).keypoints()
        markers = np.hstack([keypoints, keypoints[:, list(_MIDPOINTS.values())].mean(axis=2)])
        columns = np.arange(1.0, count + 1)[frames], animation.times[frames], markers.reshape(len(markers), -1)
        file.write(text_lines(b"%d\t%.6f" + b"\t%.4f" * 3 * len(MARKERS) + b"\n", np.column_stack(columns)))
