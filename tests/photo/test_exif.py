import math

import numpy as np
import pytest
import pyvips
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational
from support import SHARED_DATA, needs_data

from crowdmesh.photo import open_photo

FRAME = {"ExifImageWidth": 600, "ExifImageHeight": 400}
EQUIVALENT = {"FocalLengthIn35mmFilm": 36, **FRAME}
FOCAL_PLANE = {"FocalLength": 24.0, "FocalPlaneXResolution": 250.0, "FocalPlaneResolutionUnit": 3, **FRAME}


@pytest.fixture
def camera_of(tmp_path):
    def camera(size, tags, kind="JPEG", **main_tags):
        exif = Image.Exif()
        exif.update({Base[name]: value for name, value in main_tags.items()})
        exif[IFD.Exif] = {Base[name]: value for name, value in tags.items()}
        Image.new("RGB", size).save(tmp_path / "photo", kind, exif=exif.tobytes())
        return open_photo(tmp_path / "photo").camera

    return camera


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
@pytest.mark.parametrize("tags", [EQUIVALENT, FOCAL_PLANE])
def test_a_file_from_the_camera_is_trusted(camera_of, kind, tags):
    camera = camera_of((600, 400), tags, kind)
    assert (camera.fx, camera.fy, camera.source) == (pytest.approx(600), pytest.approx(600), "exif")
    assert camera.focal_log_std < 0.05


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "TIFF"])
def test_a_turned_camera_keeps_its_lens(camera_of, kind):
    camera = camera_of((600, 400), FOCAL_PLANE, kind, Orientation=6)
    assert (camera.width, camera.height, camera.fx) == (400, 600, pytest.approx(600))


@pytest.mark.parametrize("tags", [EQUIVALENT, FOCAL_PLANE])
def test_a_smaller_file_of_the_same_shape_may_be_resized_or_cropped(camera_of, tags):
    camera = camera_of((300, 200), tags)
    assert camera.fx == pytest.approx(300)
    assert camera.focal_log_std >= 0.2


def test_trimming_one_side_keeps_the_focal_length(camera_of):
    assert camera_of((600, 250), EQUIVALENT).fx == pytest.approx(600)


def test_digital_zoom_is_within_the_uncertainty(camera_of):
    assert camera_of((600, 400), {**EQUIVALENT, "DigitalZoomRatio": 2.0}).focal_log_std >= math.log(2)


def test_an_editor_may_have_cropped(camera_of):
    assert camera_of((600, 400), EQUIVALENT, Software="GIMP 2.10").focal_log_std >= 0.2
    assert camera_of((600, 400), FOCAL_PLANE, Software="GIMP 2.10") is None


@pytest.mark.parametrize(
    ("size", "tags"),
    [
        ((600, 400), {}),
        ((600, 400), {**FRAME, "FocalLength": 5.0}),
        ((600, 400), {**FRAME, "FocalLengthIn35mmFilm": 0}),
        ((600, 400), {**FRAME, "FocalLengthIn35mmFilm": 65535}),
        ((600, 400), {**FOCAL_PLANE, "FocalLength": IFDRational(0, 0)}),
        ((600, 400), {**FOCAL_PLANE, "FocalPlaneXResolution": 1.0}),
        ((600, 400), {**FOCAL_PLANE, "FocalPlaneXResolution": 195.0}),
        ((360, 240), {**FOCAL_PLANE, "ExifImageWidth": 360, "ExifImageHeight": 240}),
        ((120, 80), {**FOCAL_PLANE, "ExifImageWidth": 120, "ExifImageHeight": 80}),
        ((310, 290), EQUIVALENT),
        ((310, 190), {**EQUIVALENT, "ExifImageWidth": 310, "ExifImageHeight": 190}),
    ],
)
def test_absent_absurd_or_cropped_gives_no_lens(camera_of, size, tags):
    assert camera_of(size, tags) is None


def test_an_iphones_equivalent_includes_its_zoom(camera_of):
    camera = camera_of((600, 400), {**EQUIVALENT, "DigitalZoomRatio": 2.0}, Make="Apple")
    assert (camera.fx, camera.focal_log_std) == (pytest.approx(600), pytest.approx(0.03))


def assert_covers(camera, true_focal_px):
    assert abs(math.log(camera.fx / true_focal_px)) <= 2 * camera.focal_log_std


def test_a_crop_of_the_same_shape_is_within_the_uncertainty(camera_of):
    assert_covers(camera_of((300, 200), EQUIVALENT), 600)
    assert_covers(camera_of((354, 236), {**EQUIVALENT, "ExifImageWidth": 354, "ExifImageHeight": 236}), 600)


def rewritten(source, target, change):
    """libvips puts the new size in EXIF, and keeps the other tags and the thumbnail."""
    change(pyvips.Image.new_from_file(str(source))).write_to_file(str(target))
    return open_photo(target).camera


@pytest.fixture(params=["equivalent", "focal plane"])
def original(request, tmp_path):
    """A camera's file of 640 × 480 pixels, with a thumbnail and a focal length of 800 pixels."""
    texture = Image.fromarray(np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8))
    image = pyvips.Image.new_from_array(np.asarray(texture.resize((640, 480))), interpretation="srgb")
    tags = {
        "equivalent": {"FocalLengthIn35mmFilm": "43"},
        "focal plane": {
            "FocalLength": "635/100",
            "FocalPlaneXResolution": "640000/200",
            "FocalPlaneYResolution": "480000/150",
        },
    }[request.param]
    for name, value in tags.items():
        image.set_type(pyvips.GValue.gstr_type, f"exif-ifd2-{name}", value)
    image.set_type(pyvips.GValue.blob_type, "jpeg-thumbnail-data", image.resize(0.25).jpegsave_buffer(keep="none"))
    image.write_to_file(str(tmp_path / "original.jpg"))
    return tmp_path / "original.jpg"


@pytest.mark.parametrize("scale", [1, 0.6, 0.5])
def test_a_resize_that_rewrites_the_size_keeps_the_view(original, tmp_path, scale):
    camera = rewritten(original, tmp_path / "resized.jpg", lambda image: image.resize(scale))
    assert (camera.fx, camera.focal_log_std) == (pytest.approx(800 * scale, rel=0.01), pytest.approx(0.03))


@pytest.mark.parametrize("box", [(160, 120, 320, 240), (0, 0, 512, 384), (140, 0, 360, 480), (200, 160, 256, 192)])
def test_a_crop_that_rewrites_the_size_is_within_the_uncertainty(original, tmp_path, box):
    assert_covers(rewritten(original, tmp_path / "cropped.jpg", lambda image: image.crop(*box)), 800)


@needs_data
def test_a_real_photo_keeps_its_lens_through_a_resize(tmp_path):
    source = SHARED_DATA / "photos" / "exif_three_skiers.jpg"
    camera = rewritten(source, tmp_path / "resized.jpg", lambda image: image.resize(0.6))
    assert camera.fx == pytest.approx(0.6 * open_photo(source).camera.fx, rel=0.002)
