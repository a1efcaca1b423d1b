import math

import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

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


def test_digital_zoom_is_within_the_doubt(camera_of):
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
        ((310, 290), EQUIVALENT),
        ((310, 190), {**EQUIVALENT, "ExifImageWidth": 310, "ExifImageHeight": 190}),
    ],
)
def test_absent_absurd_or_cropped_gives_no_lens(camera_of, size, tags):
    assert camera_of(size, tags) is None
