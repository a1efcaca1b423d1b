"""Every option that decides a result, declared once. The commands' flags and the API's arguments are made from these.

`--help` reads this file, so it imports no NumPy.
"""

# ruff: noqa: RUF009
from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

from crowdmesh.errors import InputError
from crowdmesh.limits import MAX_FPS

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from crowdmesh.readers.cameras import CameraLike
    from crowdmesh.scene.calibration import Calibration

Location: TypeAlias = str | PathLike[str]
GroundSource = Literal["people", "depth", "none"]
DepthKind = Literal["metres", "millimetres", "scaled", "inverse"]
Method = Literal["ours", "paper", "paper-reprojection", "paper-plane", "paper-mask-depth"]
Function = TypeVar("Function", bound=Callable[..., Any])

LENS, KNOWN, GROUND, MODELS = "Lens (by default from EXIF, or else estimated)", "What you know", "Ground", "Models"
WHO, VIDEO = "Who is in the scene", "Video"

_RIVALS = [("camera", "focal", "fov"), ("depth", "depth_model"), ("ground_mask", "ground_model")]
_DEPTH_SETTINGS = ("depth", "depth_kind", "depth_model", "ground_mask", "ground_model")
_MEASURED = ("control_points", "known_distance")
_CALIBRATING = ("camera", "focal", "fov", "camera_height", "pitch", "ground", *_MEASURED, *_DEPTH_SETTINGS)
IN_PIXELS = ("camera", "calibration", "region", "depth", "ground_mask", *_MEASURED)
"""The settings that would not suit a photo once it is turned."""
OF_VIDEOS = ("fps", "start", "end")
OBSERVING = (*OF_VIDEOS, "turn", "weights", "detector", "pose", "body", "device")
"""The settings that decide what is seen in a video's parts, besides the lens and the people who are given."""
_FOV_DEGREES = 0.1, 150


@dataclass(frozen=True)
class Option:
    panel: str | None
    kind: Any
    """The type that the command line is read as."""
    metavar: str
    help: str
    in_python: str = ""
    """What else the API takes."""


def _option(*description: Any, default: Any = None) -> Any:
    return field(default=default, metadata={"option": Option(*description)})


@dataclass(frozen=True, kw_only=True)
class SceneSettings:
    """What `reconstruct` and `place` share. Settings that contradict each other are refused."""

    camera: CameraLike | None = _option(
        LENS,
        Path,
        "FILE",
        "Our JSON or a scene.json, OpenCV's YAML, XML or JSON, or COLMAP's cameras.txt.",
        "Or a `Camera`, a mapping with a file's keys, or OpenCV's 3×3 matrix.",
    )
    focal: float | None = _option(LENS, float, "PIXELS", "The focal length in pixels.")
    fov: float | None = _option(LENS, float, "DEGREES", "The angle of view across the photo's width, in degrees.")
    heights: Mapping[int, float] | None = _option(
        KNOWN, list[str], "PERSON=METRES", "Standing heights in metres, by each person's number.", "A mapping."
    )
    camera_height: float | None = _option(KNOWN, float, "METRES", "The camera's height above the ground, in metres.")
    pitch: float | None = _option(KNOWN, float, "DEGREES", "How many degrees the camera looks down.")
    control_points: ArrayLike | Location | None = _option(
        KNOWN,
        Path,
        "FILE",
        "CSV with u,v,x,y[,z]: four or more pixels, and their metres in your own frame, which the outputs then use.",
        "Or such rows.",
    )
    known_distance: Sequence[Any] | None = _option(
        KNOWN,
        list[str],
        "U1,V1,U2,V2=METRES",
        "The distance between two pixels of the ground. There may be several.",
        "Five numbers, or a list of such.",
    )
    ground: GroundSource | None = _option(
        GROUND, GroundSource, "SOURCE", "people (the default), depth (a depth map too; the next five imply it) or none."
    )
    depth: NDArray[Any] | Location | None = _option(
        GROUND, Path, "FILE", "A depth map as NPY, PNG or TIFF, in place of a model.", "Or an array."
    )
    depth_kind: DepthKind | None = _option(
        GROUND, DepthKind, "KIND", "What the map holds: metres, millimetres, scaled or inverse."
    )
    depth_model: Location | None = _option(GROUND, str, "NAME", "A depth model's hub name or folder (torch extra).")
    ground_mask: NDArray[Any] | Location | None = _option(
        GROUND, Path, "FILE", "A picture that is white on the ground, in place of a model.", "Or an array."
    )
    ground_model: Location | None = _option(
        GROUND, str, "NAME", "A segmentation model's hub name or folder (torch extra)."
    )
    device: str = _option(MODELS, str, "NAME", "auto (the default), cpu, cuda or mps.", default="auto")

    def __post_init__(self) -> None:
        self._refuse_rivals(*_RIVALS)
        self._refuse_rivals(*(("control_points", name) for name in ("camera_height", "pitch", "known_distance")))
        if self.ground not in (None, *get_args(GroundSource)):
            raise InputError("ground", f"{self.ground!r} is not one of {', '.join(get_args(GroundSource))}")
        if self.ground in ("people", "none") and (given := self.given(*_DEPTH_SETTINGS)):
            raise InputError(given[0], f"only used when the ground is 'depth', not {self.ground!r}")
        if self.ground == "none" and (given := self.given("camera_height", *_MEASURED)):
            raise InputError(given[0], "has no meaning when the ground is 'none'")
        if self.fov is not None and not _FOV_DEGREES[0] <= self.fov <= _FOV_DEGREES[1]:
            raise InputError("fov", f"{self.fov:g} is not an angle from {_FOV_DEGREES[0]} to {_FOV_DEGREES[1]} degrees")
        if self.focal is not None and not 0 < self.focal < 1e9:
            raise InputError("focal", f"{self.focal:g} is not a focal length in pixels")

    def given(self, *names: str) -> list[str]:
        """Those of the named settings that have a value, in words."""
        return [name.replace("_", " ") for name in names if getattr(self, name) is not None]

    @property
    def uses_depth(self) -> bool:
        return self.ground == "depth" or bool(self.given(*_DEPTH_SETTINGS))

    def _refuse_rivals(self, *groups: Sequence[str]) -> None:
        for rivals in groups:
            if len(given := self.given(*rivals)) > 1:
                raise InputError(" and ".join(given), "give only one of them")


@dataclass(frozen=True, kw_only=True)
class Settings(SceneSettings):
    """Of `reconstruct`."""

    keypoints: NDArray[Any] | Location | None = _option(
        KNOWN,
        Path,
        "FILE",
        "A pose tool's keypoints, in place of the detector and the person network. Photos are then optional.",
        "Or an array (N, K, 2) of pixels or (N, K, 3) with confidences, such as COCO's 17 or OpenPose's 25.",
    )
    boxes: ArrayLike | Location | None = _option(
        WHO,
        Path,
        "FILE",
        "The people's boxes, in place of the detector's: CSV with x0,y0,x1,y1, a JSON list of those, or COCO.",
        "Or such rows.",
    )
    region: ArrayLike | Location | None = _option(
        WHO,
        str,
        "FILE|X0,Y0,X1,Y1",
        "Keep those whose feet are in this rectangle of pixels, or in a file's polygon.",
        "Four numbers, or the corners (P, 2).",
    )
    drop: Sequence[int] | None = _option(
        WHO, list[int], "N ...", "Leave out these people. The rest keep their numbers."
    )
    calibration: Calibration | Location | None = _option(
        KNOWN,
        Path,
        "RESULT",
        "Reuse the lens, the ground and the world frame of this camera's earlier result.",
        "Or its `calibration`.",
    )
    turn: int | None = _option(
        KNOWN, int, "DEGREES", "Turn the picture clockwise by 0, 90, 180 or 270. By default a photo's content decides."
    )
    fps: float | None = _option(
        VIDEO, float, "N", "Take a folder of frames, or a keypoint file, as one video with so many frames a second."
    )
    start: float | None = _option(VIDEO, float, "SECONDS", "Begin so far into the video.")
    end: float | None = _option(VIDEO, float, "SECONDS", "Stop so far into the video.")
    weights: Location | None = _option(MODELS, Path, "FILE", "A network from `crowdmesh train`.")
    detector: Location | None = _option(MODELS, str, "NAME", "A detector's hub name or folder (torch extra).")
    pose: Location | None = _option(
        MODELS, str, "NAME", "Weights from `crowdmesh train --people`, or a ViTPose hub name or folder."
    )
    body: Location | None = _option(
        MODELS,
        Path,
        "FILE",
        "Your SMPL model (.npz or .pkl), for the output smpl or for weights that were trained on it.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_rivals(("keypoints", "boxes", "detector"), ("keypoints", "pose"))
        if self.turn not in (None, 0, 90, 180, 270):
            raise InputError("turn", f"{self.turn} is not one of 0, 90, 180 and 270 degrees")
        if self.fps is not None and not 0 < self.fps <= MAX_FPS:
            raise InputError("fps", f"{self.fps:g} is not a frame rate above 0 and within the limit of {MAX_FPS}")
        self._refuse_rivals(*(("calibration", name) for name in _CALIBRATING))

    def require_one_source(self, count: int) -> None:
        """Refuse, for several photos or videos, what can only be true of one."""
        given = ["height"] * bool(self.heights) + self.given("depth", "drop")
        if count > 1 and given:
            raise InputError(given[0], f"is for one photo or video, but there are {count}")

    def require_no_video(self) -> None:
        """Refuse, for photos alone, what only a video has."""
        if self.fps is not None:
            raise InputError("fps", "is for a folder of frames or a keypoint file, not for a photo")
        if given := self.given("start", "end"):
            raise InputError(given[0], "is for a video; a folder of frames or a keypoint file is one only with fps")


@dataclass(frozen=True, kw_only=True)
class PlaceSettings(SceneSettings):
    """Of `place`."""

    joint_order: str | None = _option(None, str, "NAME", "coco, smpl or h36m. It overrides the file's.")
    method: Method = _option(
        None,
        Method,
        "NAME",
        "ours (the default); paper (Ugrinovic et al.); its ablations paper-reprojection and paper-plane;"
        " or its baseline paper-mask-depth, which needs the photo and a depth in metres.",
        default="ours",
    )
    size: tuple[int, int] | None = _option(LENS, tuple[int, int], "WIDTH HEIGHT", "The photo's size in pixels.")
    fitted_focal: float | None = _option(LENS, float, "PIXELS", "The focal length that the estimator assumed.")
    normal: Sequence[float] | NDArray[Any] | None = _option(
        GROUND,
        tuple[float, float, float],
        "X Y Z",
        "The ground's up direction for the paper's methods. Else it comes from the depth map, or from our solver.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method not in get_args(Method):
            raise InputError("method", f"{self.method!r} is not one of {', '.join(get_args(Method))}")
        if self.normal is not None and self.method not in ("paper", "paper-plane"):
            raise InputError("normal", "only used by the methods paper and paper-plane")
        if self.size is not None and not (len(self.size) == 2 and min(self.size) > 0):
            raise InputError("size", "must be a width and a height in pixels")
        if self.fitted_focal is not None and not 0 < self.fitted_focal < 1e9:
            raise InputError("fitted focal", f"{self.fitted_focal:g} is not a focal length in pixels")
        ours_alone = self.given("camera_height", "pitch", *_MEASURED) + ["heights"] * bool(self.heights)
        if self.method != "ours" and (unused := ours_alone + ["ground"] * (self.ground == "none")):
            raise InputError(unused[0], f"not used by the method {self.method}")


def documented_with(settings: type[SceneSettings]) -> Callable[[Function], Function]:
    """For a function that takes the settings as `**options`: lists them in its signature and its docstring."""

    def document(function: Function) -> Function:
        signature, options = inspect.signature(function), {one.name: one.metadata["option"] for one in fields(settings)}
        *parameters, _ = signature.parameters.values()
        parameters += inspect.signature(settings).parameters.values()
        lines = "".join(f"\n    {name}: {one.help} {one.in_python}".rstrip() for name, one in options.items())
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:{lines}"
        return function

    return document
