"""From settings, given as files, arrays or names of models, to what the stages take."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Bools, Pixels
from crowdmesh.body.model import BodyModel
from crowdmesh.calibration.lens import assumed_camera
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.limits import LEAST_FOCAL_PER_SIDE
from crowdmesh.perception.depth import (
    DEPTH_MODEL,
    GROUND_MODEL,
    DepthMap,
    estimate_depth,
    read_depth,
    read_ground_mask,
    segment_ground,
)
from crowdmesh.photo import Photo
from crowdmesh.pipeline.settings import Location, SceneSettings, Settings
from crowdmesh.readers.boxes import as_region, read_boxes, record_from_boxes
from crowdmesh.readers.cameras import as_camera, camera_pose
from crowdmesh.readers.keypoints import ImageRecord, RecordIndex, read_keypoints, record_from_array
from crowdmesh.readers.measurements import as_control_points, as_distances
from crowdmesh.readers.smpl import read_smpl
from crowdmesh.relation.architecture import Network, load_network, shipped_network
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.storage import read_scene
from crowdmesh.scene.video import VideoReconstruction
from crowdmesh.scene.video_storage import VIDEO_FILE, read_video

_MODEL_PIXELS = 1024


def choose_camera(
    settings: SceneSettings,
    photo: Photo | None,
    size: tuple[int, int] | None,
    calibration: Calibration | None = None,
    recorded: Camera | None = None,
) -> Camera:
    """A given camera, else the photo's EXIF, else the prior. `size` and `recorded` stand in for a missing photo's."""
    size = (photo.width, photo.height) if photo else size
    if (given := calibration.camera if calibration else settings.camera) is not None:
        return as_camera(given, size)
    if size is None:
        raise InputError("camera", "the size of the photo is not known: give the photo, or a camera with its size")
    if settings.focal is not None:
        if settings.focal < max(size) * LEAST_FOCAL_PER_SIDE:
            hint = f"for a 35 mm equivalent in millimetres, multiply by {max(size) / 36:.1f}"
            raise InputError("focal", f"{settings.focal:g} is too short to be pixels; {hint}")
        return Camera.centred(*size, float(settings.focal))
    if settings.fov is not None:
        return Camera.from_fov(*size, settings.fov)
    return (photo.camera if photo else recorded) or assumed_camera(*size)


def result_file(path: Path) -> Path:
    """The `video.npz` or the `scene.json` in a result's folder. A file stands for itself."""
    if not path.is_dir():
        return path
    if (path / VIDEO_FILE).exists() and (path / "scene.json").exists():
        raise InputError(path, f"holds both a scene.json and a {VIDEO_FILE}; name one of them")
    return path / (VIDEO_FILE if (path / VIDEO_FILE).exists() else "scene.json")


def read_result(path: Path) -> Reconstruction | VideoReconstruction:
    file = result_file(path)
    return read_video(file) if file.suffix.lower() == ".npz" else read_scene(file)


def given_calibration(settings: Settings) -> Calibration | None:
    if settings.calibration is None or isinstance(settings.calibration, Calibration):
        return settings.calibration
    stored = read_result(Path(settings.calibration))
    if isinstance(stored, VideoReconstruction):
        if stored.shots[0].calibration.ground is None:
            raise InputError(settings.calibration, "its first shot has nobody in it, and so no ground to reuse")
        return stored.shots[0].calibration
    calibration = stored.calibration
    if calibration is None:
        raise InputError(settings.calibration, "was stored without its calibration; reconstruct that photo again")
    return calibration


def depth_map(settings: SceneSettings, photo: Photo | None, camera: Camera) -> DepthMap:
    if settings.depth is None:
        return estimate_depth(
            _pixels(photo), os.fspath(settings.depth_model or DEPTH_MODEL), settings.depth_kind, settings.device
        )
    if not isinstance(settings.depth, np.ndarray):
        return read_depth(Path(settings.depth), settings.depth_kind, (camera.width, camera.height))
    if settings.depth.ndim != 2 or settings.depth_kind is None:
        raise InputError("depth", "an array needs the shape (height, width), and depth_kind to say what it holds")
    return DepthMap.of(settings.depth, settings.depth_kind)


def ground_mask(settings: SceneSettings, photo: Photo | None, camera: Camera) -> Bools | None:
    """None, to look around people's feet, if the depth is given and nothing else is: that needs no PyTorch."""
    if settings.ground_mask is None:
        if settings.depth is not None and settings.ground_model is None:
            return None
        return segment_ground(_pixels(photo), os.fspath(settings.ground_model or GROUND_MODEL), settings.device)
    if not isinstance(settings.ground_mask, np.ndarray):
        return read_ground_mask(Path(settings.ground_mask), (camera.width, camera.height))
    if settings.ground_mask.ndim != 2:
        raise InputError("ground mask", "an array needs the shape (height, width)")
    return settings.ground_mask > 0


def _pixels(photo: Photo | None) -> Pixels:
    if photo is None:
        raise InputError("ground", "a depth or ground model needs the photo; give it, or give the map as a file")
    return photo.overview(_MODEL_PIXELS)


def constraints(settings: SceneSettings) -> Constraints:
    return Constraints(
        dict(settings.heights or {}),
        settings.camera_height,
        settings.pitch,
        () if settings.known_distance is None else as_distances(settings.known_distance),
        None if settings.control_points is None else as_control_points(settings.control_points),
        camera_pose(settings.camera),
    )


def check_files(settings: Settings) -> None:
    """Before long work, so that a fault in what is needed only at its end shows at once."""
    constraints(settings)
    if settings.region is not None:
        as_region(settings.region)


def listed_people(settings: Settings, whole: str) -> list[ImageRecord] | None:
    """The records in the file of keypoints or of boxes, for a `whole` video or collection."""
    what, file = ("keypoints", settings.keypoints) if settings.boxes is None else ("boxes", settings.boxes)
    if file is None:
        return None
    if not isinstance(file, str | os.PathLike):
        raise InputError(what, f"an array is for one photo; for a {whole}, give a file that names the images")
    return read_boxes(Path(file)) if what == "boxes" else read_keypoints(Path(file))


def given_people(settings: Settings, photo: Path | None) -> ImageRecord | None:
    """The keypoints or the boxes of a single photo."""
    keypoints, boxes = settings.keypoints, settings.boxes
    if isinstance(boxes, str | os.PathLike):
        return record_for(photo, read_boxes(Path(boxes)), Path(boxes), "boxes")
    if boxes is not None:
        return record_from_boxes(boxes)
    if isinstance(keypoints, str | os.PathLike):
        return record_for(photo, read_keypoints(Path(keypoints)), Path(keypoints))
    return None if keypoints is None else record_from_array(keypoints)


def record_for(photo: Path | None, records: Sequence[ImageRecord], file: Path, what: str = "keypoints") -> ImageRecord:
    """The record of a single photo. A file's only record will do, unless it names another photo."""
    if photo and (record := RecordIndex(records).find(photo)):
        return record
    if len(records) == 1 and not (photo and records[0].name):
        return records[0]
    if photo:
        raise missing_record(photo, file, what)
    raise InputError(file, f"lists {len(records)} images; give the photo's path to choose one")


def missing_record(photo: Path, file: Path, what: str) -> InputError:
    return InputError(photo, f"{file} has no {what} for it")


def network_in(weights: Location | None) -> Network:
    """Each file is read once, until it changes."""
    if weights is None:
        return shipped_network()
    if not Path(weights).is_file():
        raise InputError(weights, "no such file of weights")
    status = Path(weights).stat()
    return _network(Path(weights), (status.st_ino, status.st_mtime_ns))


@lru_cache(2)
def _network(path: Path, _version: object) -> Network:
    return load_network(path)


def trained_body(network: Network, settings: Settings) -> BodyModel | None:
    if "body" not in network.notes:
        return None
    if settings.body is None:
        raise InputError(settings.weights, "these weights were trained on SMPL, and need that model given as body")
    return read_smpl(Path(settings.body))
