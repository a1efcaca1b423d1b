"""From a file, an array or a PIL image to a `Photo`."""

import io
import os
import threading
import warnings
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from crowdmesh.arrays import Pixels
from crowdmesh.errors import InputError
from crowdmesh.formats import PHOTO_FORMATS
from crowdmesh.limits import MAX_PHOTO_BYTES, MAX_PIXELS
from crowdmesh.photo import libvips
from crowdmesh.photo.exif import camera_from_exif
from crowdmesh.photo.metadata import Metadata
from crowdmesh.photo.pyramid import FullLevel, MemoryLevel, Photo
from crowdmesh.photo.thumbnail import compare_with_thumbnail
from crowdmesh.photo.truncation import end_of_pixels

PhotoSource: TypeAlias = str | os.PathLike[str] | NDArray[Any] | Image.Image | Photo

HUGE_PIXELS = 64_000_000
"""Above this, a file is read by region if its format allows."""
MAX_PIXELS_IN_MEMORY = 300_000_000
MAX_PIXELS_PER_BYTE = 1000
"""Of a huge photo. No real one compresses so well."""

_FORMATS_READ_BY_REGION = ("PNG", "TIFF")
_JPEG_START = b"\xff\xd8\xff"
_pillow_settings = threading.Lock()

_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()


def open_photo(source: PhotoSource) -> Photo:
    """The upright photo in a file, a PIL image or an array.

    An array is (H, W) or (H, W, 1 to 4): grey or RGB, with or without alpha; 8 or 16 bits, or floats from 0 to 1.
    `Photo.name` is the file's name, or "image".
    """
    if isinstance(source, Photo):
        return source
    if isinstance(source, np.ndarray):
        return Photo("image", MemoryLevel(_rgb_of_array(source)))
    if not isinstance(source, Image.Image | str | os.PathLike):
        raise InputError(type(source).__name__, "a photo is a path, a NumPy array or a PIL image")
    try:
        if isinstance(source, Image.Image):
            level = _decode(source)
            return _photo(Path("image"), _metadata(source), level)
        return _open_file(Path(source))
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError("image" if isinstance(source, Image.Image) else source, _cause(error)) from error


def _cause(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF image"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"the image is damaged or cut short ({' '.join(str(error).split())})"


def _open_file(path: Path) -> Photo:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(path, "not a file")
    if size > MAX_PHOTO_BYTES:
        raise InputError(path, f"the file is larger than the limit of {MAX_PHOTO_BYTES // 2**30} GiB")
    with path.open("rb") as file:
        is_jpeg = file.read(len(_JPEG_START)) == _JPEG_START
    if is_jpeg:
        with _pillow_settings, warnings.catch_warnings(action="ignore"):
            sides, metadata = libvips.read_header(path)
        huge = _is_huge(path, sides, by_region=True)
        return _photo(path, metadata, libvips.open_huge(path) if huge else _decode_jpeg(path))
    with _read_header(path) as image:
        huge = _is_huge(path, image.size, by_region=image.format in _FORMATS_READ_BY_REGION)
        if end_of_pixels(image, path) > size:
            raise EOFError("pixels are missing")
        level = libvips.open_huge(path) if huge else _decode(image)
        return _photo(path, _metadata(image), level)


def _is_huge(path: Path, sides: tuple[int, int], by_region: bool) -> bool:
    """Whether to read the photo by region. One past the limits is refused."""
    (width, height), size = sides, path.stat().st_size
    limit = MAX_PIXELS if by_region else MAX_PIXELS_IN_MEMORY
    if width * height > limit:
        raise InputError(path, f"{width} × {height} is more than the limit of {limit:,} pixels")
    if width * height > max(HUGE_PIXELS, size * MAX_PIXELS_PER_BYTE):
        raise InputError(path, f"a file of {size:,} bytes cannot hold a photo of {width} × {height}")
    return by_region and width * height > HUGE_PIXELS


def _read_header(path: Path) -> Image.Image:
    """Pillow's own limit on pixels is far below ours. It is lifted for this moment only, as the process shares it."""
    with _pillow_settings, warnings.catch_warnings(action="ignore"):
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=PHOTO_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _metadata(image: Image.Image) -> Metadata:
    # The base class reads what the header gave. PNG's own method would decode a huge image to look further.
    return Metadata.parse(Image.Image.getexif(image), image.info.get("xmp") or b"")


def _photo(path: Path, metadata: Metadata, level: FullLevel) -> Photo:
    if metadata.panorama:
        raise InputError(
            path,
            f"its tags say that it is a panorama ({metadata.panorama}), which no single lens describes; "
            "export a flat view of it, without those tags",
        )
    photo = Photo(path.name, level)
    photo.camera = camera_from_exif(metadata, *level.size, compare_with_thumbnail(photo, metadata.thumbnail))
    return photo


def _decode_jpeg(path: Path) -> MemoryLevel:
    pixels, orientation = libvips.decode(path)
    turn = _UPRIGHTING.get(orientation)
    return MemoryLevel(pixels if turn is None else np.asarray(Image.fromarray(pixels).transpose(turn)))


def _decode(image: Image.Image) -> MemoryLevel:
    profile = image.info.get("icc_profile")
    image.load()
    # `ImageOps.exif_transpose` also rewrites the EXIF data, and fails on any tag of the wrong type.
    if (turn := _UPRIGHTING.get(image.getexif().get(Tag.Orientation, 1))) is not None:
        image = image.transpose(turn)
    if image.mode == "CMYK" and profile:
        press, screen = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, press, screen, outputMode="RGB") or image
    if image.mode.startswith("I"):
        return MemoryLevel(_rgb_of_array(np.asarray(image).clip(0, 65535).astype(np.uint16)))
    if image.mode not in ("RGB", "F") or image.has_transparency_data:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return MemoryLevel(_rgb_of_array(np.asarray(image)))


def _rgb_of_array(array: NDArray[Any]) -> Pixels:
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise InputError("image", f"the shape is {array.shape}, not (height, width) or (height, width, 1 to 4)")
    channels = _bytes_of(np.atleast_3d(array))
    if channels.shape[2] in (2, 4):
        ink, alpha = 255 - channels[..., :-1], channels[..., -1:].astype(np.uint16)
        channels = 255 - ((ink * alpha + 127) // 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(channels, (*channels.shape[:2], 3)))


def _bytes_of(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        return np.asarray(array >> 8, np.uint8)
    if array.dtype.kind not in "fiu" or not 0 <= array.min() <= array.max() <= 255:
        raise InputError("image", "the values are not 8 or 16 bit integers, or floats from 0 to 1")
    from_0_to_1 = array.dtype.kind == "f" and array.max() < 2
    scaled: Pixels = np.rint(array.clip(0, 1) * 255 if from_0_to_1 else array).astype(np.uint8)
    return scaled
