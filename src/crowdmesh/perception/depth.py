"""Depth maps and ground masks, from a model or from a file."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
import pyvips
from numpy.typing import NDArray
from PIL import Image

from crowdmesh.arrays import Bools, Floats, Pixels
from crowdmesh.errors import InputError
from crowdmesh.perception.pretrained import load_pretrained
from crowdmesh.readers.documents import reading, require_bytes

DepthKind = Literal["metres", "millimetres", "scaled", "inverse"]
"""`scaled` is depth in an unknown unit. `inverse` is larger when nearer, with an unknown scale and shift."""

DEPTH_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"
GROUND_MODEL = "nvidia/segformer-b0-finetuned-ade-512-512"

_MODEL_CLASSES = {
    "depth-estimation": "AutoModelForDepthEstimation",
    "image-segmentation": "AutoModelForSemanticSegmentation",
}
_KIND_CHOICE = "name it: metres, millimetres, scaled (depth in another unit) or inverse (larger is nearer)"
_KIND_OF_MODEL: dict[str, DepthKind] = {
    "relative": "inverse",
    "metric": "metres",
    "dpt": "inverse",
    "glpn": "metres",
    "zoedepth": "metres",
    "depth_pro": "metres",
}
# Words of the ADE20K, Cityscapes and COCO labels for what people stand on.
_GROUND_LABEL = re.compile(
    r"(floor|ground|earth|road|sidewalk|pavement|path|runway|grass|field|playingfield|sand|dirt|gravel|snow|terrain"
    r"|land|rug|carpet)(-.*|,.*| track)?"
)


@dataclass(frozen=True)
class DepthMap:
    """A map of the whole upright photo, at any size."""

    inverse: Floats
    """(H, W): scale / z + shift, with z along the camera's axis. NaN where there is no value."""
    known_shift: bool
    """The shift is 0."""
    known_scale: bool
    """The scale is about 1, with z in metres."""

    @classmethod
    def of(cls, values: NDArray[Any], kind: DepthKind) -> Self:
        """From values (H, W) as a model or a sensor gives them. A depth of 0 or less means that there is none."""
        if kind not in get_args(DepthKind):
            raise InputError(kind, f"the kind of depth is one of {', '.join(get_args(DepthKind))}")
        values = np.asarray(values, np.float32)
        if kind != "inverse":
            values = (1000 if kind == "millimetres" else 1) / np.where(values > 1e-20, values, np.nan)
        return cls(np.where(np.isfinite(values), values, np.nan), kind != "inverse", kind in ("metres", "millimetres"))


def estimate_depth(
    pixels: Pixels, model: str | Path = DEPTH_MODEL, kind: DepthKind | None = None, device: str = "auto"
) -> DepthMap:
    """Run a depth model, by hub name or folder, on RGB pixels. `kind` overrides what its configuration implies."""
    estimator = _pipeline("depth-estimation", str(model), device)
    config = estimator.model.config
    kind = kind or _KIND_OF_MODEL.get(getattr(config, "depth_estimation_type", config.model_type))
    if kind is None:
        raise InputError(model, f"the kind of depth that it gives is not known; {_KIND_CHOICE}")
    return DepthMap.of(estimator(Image.fromarray(pixels))["predicted_depth"].float().cpu().numpy(), kind)


def segment_ground(pixels: Pixels, model: str | Path = GROUND_MODEL, device: str = "auto") -> Bools:
    """Which pixels (H, W) show floor, road, grass and the like, by a semantic segmentation model."""
    segmenter = _pipeline("image-segmentation", str(model), device)
    labels = {
        label for label in segmenter.model.config.id2label.values() if _GROUND_LABEL.fullmatch(label.strip().lower())
    }
    if not labels:
        raise InputError(model, "none of its labels is a kind of ground, such as floor, road or grass")
    ground = np.zeros(pixels.shape[:2], bool)
    for segment in segmenter(Image.fromarray(pixels)):
        if segment["label"] in labels:
            ground |= np.asarray(segment["mask"]) > 0
    return ground


def read_depth(path: str | Path, kind: DepthKind | None, photo_size: tuple[int, int]) -> DepthMap:
    """A depth map from NPY, PNG or TIFF. No such file says what its numbers mean, so `kind` None is refused."""
    bands = _read_map(Path(path), photo_size)
    values = bands[..., 0]
    if bands.shape[-1] > 2 and not all(np.array_equal(values, bands[..., i], equal_nan=True) for i in (1, 2)):
        raise InputError(path, "is a colour picture of depth; save the numbers as NPY, 16-bit PNG or float TIFF")
    if kind is None:
        raise InputError(path, f"the file cannot say what kind of depth it holds; {_KIND_CHOICE}")
    if kind == "metres" and values.dtype.kind != "f":
        raise InputError(path, "holds whole numbers, too coarse to be metres; its kind may be millimetres or scaled")
    depth_map = DepthMap.of(values, kind)
    if np.isnan(depth_map.inverse).all():
        raise InputError(path, "holds no usable depth")
    return depth_map


def read_ground_mask(path: str | Path, photo_size: tuple[int, int]) -> Bools:
    """A mask (H, W) from NPY or an image: bright on the ground, black or transparent elsewhere."""
    bands = np.nan_to_num(_read_map(Path(path), photo_size).astype(np.float32))
    brightness = bands[..., :-1].max(axis=-1) * bands[..., -1] if bands.shape[-1] in (2, 4) else bands.max(axis=-1)
    if brightness.max() <= 0:
        raise InputError(path, "marks no ground: the ground must be bright and the rest black")
    brightness /= brightness.max()
    if np.mean((brightness > 0) & (np.abs(brightness - 0.5) < 0.4)) > 0.1:
        raise InputError(path, "has many levels, like a map of labels; the ground must be bright and the rest black")
    ground: Bools = brightness > 0.5
    return ground


def _read_map(path: Path, photo_size: tuple[int, int]) -> NDArray[Any]:
    """Values (H, W, bands) that cover the photo."""
    with reading(path, "NPY, PNG or TIFF (of up to 32 bits)", pyvips.Error, EOFError):
        if path.suffix.lower() == ".npy":
            values = np.lib.format.open_memmap(path, "r").squeeze()
        else:
            image = pyvips.Image.new_from_buffer(path.read_bytes(), "", fail_on="truncated").autorot()
            require_bytes(4 * image.width * image.height * image.bands, path)
            values = image.numpy()
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3) or not values.size or values[0, 0].size > 4:
        raise InputError(path, f"must hold one number for each pixel, but holds {values.dtype} of shape {values.shape}")
    (height, width), (photo_width, photo_height) = values.shape[:2], photo_size
    # Models round their input to a multiple of up to 32 pixels.
    if abs(np.log(width / height * photo_height / photo_width)) > np.clip(16 / min(width, height), 0.02, 0.08):
        raise InputError(
            path, f"is {width}×{height}, another shape than the upright photo's {photo_width}×{photo_height}"
        )
    return np.atleast_3d(np.asarray(values))


@cache
def _pipeline(task: str, model: str, device: str) -> Any:
    network, processor = load_pretrained(_MODEL_CLASSES[task], model, device)
    import transformers

    make: Any = transformers.pipeline
    return make(task, network, image_processor=processor, device=network.device)
