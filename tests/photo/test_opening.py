import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

from crowdmesh.errors import InputError
from crowdmesh.photo import open_photo, opening

rows, columns = np.mgrid[:60, :90]
PIXELS = np.stack([2 * columns + 30, 3 * rows + 20, 200 - rows - columns], axis=-1).astype(np.uint8)
CLEAN = Image.fromarray(PIXELS)
GREY = np.asarray(CLEAN.convert("L"))
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(params=["in memory", "by region"])
def either_reader(request, monkeypatch):
    if request.param == "by region":
        monkeypatch.setattr(opening, "HUGE_PIXELS", 100)


def error_of(source, truth=PIXELS):
    pixels = open_photo(source).overview(1000)
    assert pixels.shape == PIXELS.shape
    assert pixels.dtype == np.uint8
    return abs(pixels.astype(int) - np.atleast_3d(truth)).mean()


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("kind", "mode", "options", "tolerance"),
    [
        ("JPEG", "RGB", {}, 2),
        ("JPEG", "RGB", {"progressive": True}, 2),
        ("JPEG", "CMYK", {}, 2),
        ("JPEG", "RGB", {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}, 2),
        ("PNG", "RGB", {}, 0),
        ("PNG", "RGBA", {}, 0),
        ("PNG", "P", {}, 4),
        ("WEBP", "RGB", {}, 3),
        ("AVIF", "RGB", {}, 3),
        ("HEIF", "RGB", {"quality": 90}, 3),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}, 0),
        ("TIFF", "CMYK", {}, 0),
        ("BMP", "RGB", {}, 0),
    ],
)
def test_every_format_gives_the_clean_pixels_whatever_its_name(tmp_path, kind, mode, options, tolerance):
    path = tmp_path / "野餐 día [1].JPG"
    (CLEAN.quantize() if mode == "P" else CLEAN.convert(mode)).save(path, kind, **options)
    assert error_of(path) <= tolerance
    assert open_photo(str(path)).name == path.name


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_comes_out_upright(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    CLEAN.transpose(STORED_AS[orientation]).save(tmp_path / "photo", kind, exif=exif.tobytes())
    assert error_of(tmp_path / "photo") < 4


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_grey_of_8_and_16_bits(tmp_path, kind):
    for number, values in enumerate([GREY, GREY.astype(np.uint16) * 257]):
        Image.fromarray(values).save(tmp_path / str(number), kind)
        assert error_of(tmp_path / str(number), GREY) == 0


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_colour_of_16_bits(tmp_path, suffix):
    import cv2

    cv2.imwrite(str(tmp_path / f"deep.{suffix}"), PIXELS[..., ::-1].astype(np.uint16) * 257)
    assert error_of(tmp_path / f"deep.{suffix}") == 0


@pytest.mark.usefixtures("either_reader")
def test_what_is_transparent_is_white(tmp_path):
    Image.fromarray(np.dstack([PIXELS, 255 * (columns < 40)]).astype(np.uint8)).save(tmp_path / "cut.png")
    assert error_of(tmp_path / "cut.png", np.where(columns[..., None] < 40, PIXELS, 255)) == 0


@pytest.mark.usefixtures("either_reader")
def test_damaged_exif_costs_only_the_lens(tmp_path):
    CLEAN.save(tmp_path / "photo.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + bytes(range(40)))
    assert error_of(tmp_path / "photo.jpg") < 2
    assert open_photo(tmp_path / "photo.jpg").camera is None


@pytest.mark.parametrize(
    "source", [CLEAN, PIXELS, PIXELS / 255, PIXELS.astype(np.float32), PIXELS.astype(int), PIXELS * np.uint16(257)]
)
def test_arrays_and_pil_images(source):
    assert error_of(source) == 0


@pytest.mark.parametrize(
    "source", [np.zeros((3, 60, 90)), np.zeros((0, 9, 3)), np.zeros(7), np.full((9, 9), np.nan), -PIXELS.astype(int), 3]
)
def test_what_is_no_image_is_refused(source):
    with pytest.raises(InputError):
        open_photo(source)


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_a_file_cut_short_is_named_in_one_line(tmp_path, kind):
    whole = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)).save(whole, kind)
    (tmp_path / "cut").write_bytes(whole.getvalue()[: whole.tell() * 2 // 3])
    with pytest.raises(InputError, match=r"cut: .*(damaged|not a JPEG)[^\n]*$"):
        open_photo(tmp_path / "cut")


def test_a_tiled_heic_cut_short_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (128, 192, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "tiled.heic", tile_size=64)
    whole = (tmp_path / "tiled.heic").read_bytes()
    (tmp_path / "tiled.heic").write_bytes(whole + b"what a phone appends")
    assert open_photo(tmp_path / "tiled.heic").width == 192
    (tmp_path / "tiled.heic").write_bytes(whole[: len(whole) * 3 // 5])
    with pytest.raises(InputError, match="cut short"):
        open_photo(tmp_path / "tiled.heic")


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    "segment",
    [
        b"\xe1Exif\0\0II*\0" + struct.pack("<IHHHIIHHIII", 8, 2, 296, 3, 1, 2, 282, 1, 1, 0, 0),
        b"\xe0JFIF\0",
        b"\xedPhotoshop 3.0\x008BIM\x04\x04",
    ],
    ids=["resolution of the wrong type", "short JFIF", "short Photoshop block"],
)
def test_a_jpeg_opens_whatever_is_wrong_with_its_tags(tmp_path, segment):
    CLEAN.save(tmp_path / "old.jpg")
    clean = (tmp_path / "old.jpg").read_bytes()
    flawed = b"\xff" + segment[:1] + struct.pack(">H", len(segment) + 1) + segment[1:]
    (tmp_path / "old.jpg").write_bytes(clean[:2] + flawed + clean[2 + 18 :])
    assert error_of(tmp_path / "old.jpg") < 2


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "HEIF"])
@pytest.mark.parametrize("tag", ['GPano:ProjectionType="{}"/>', "><GPano:ProjectionType>{}</GPano:ProjectionType>"])
def test_a_panorama_is_refused_with_the_cause(tmp_path, kind, tag):
    CLEAN.save(tmp_path / "sphere", kind, xmp=f"<rdf:Description {tag.format('equirectangular')}".encode())
    with pytest.raises(InputError, match=r"sphere: .*panorama \(equirectangular\)"):
        open_photo(tmp_path / "sphere")
    CLEAN.save(tmp_path / "flat", kind, xmp=f"<rdf:Description {tag.format('rectilinear')}".encode())
    assert error_of(tmp_path / "flat") < 4


def test_an_iphones_swept_panorama_is_refused(tmp_path):
    exif = Image.Exif()
    exif.update({Base.Make: "Apple", IFD.Exif: {Base.CustomRendered: 6}})
    CLEAN.save(tmp_path / "wide.jpg", exif=exif.tobytes())
    with pytest.raises(InputError, match="panorama"):
        open_photo(tmp_path / "wide.jpg")


def test_missing_empty_and_other_files(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>")
    for name, cause in [
        ("gone", "no such file"),
        ("empty.jpg", "not a JPEG"),
        ("page.jpg", "not a JPEG"),
        ("", "not a"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_photo(tmp_path / name)


@pytest.mark.parametrize(("side", "cause"), [(100_000, "more than the limit"), (50_000, "cannot hold")])
def test_a_tiny_file_that_claims_a_vast_image(tmp_path, side, cause):
    CLEAN.save(tmp_path / "vast.png")
    data = bytearray((tmp_path / "vast.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "vast.png").write_bytes(data)
    limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(InputError, match=cause):
        open_photo(tmp_path / "vast.png")
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_rewritten_huge_file_is_read_afresh(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "HUGE_PIXELS", 100)
    for pixels in (PIXELS, PIXELS[::-1]):
        Image.fromarray(pixels).save(tmp_path / "photo.png")
        assert error_of(tmp_path / "photo.png", pixels) == 0


def test_a_turned_photo_opens_though_another_tag_has_the_wrong_type(tmp_path):
    # A TIFF directory of two entries: orientation 6, and XResolution as the text "72".
    entries = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    photo = open_photo(tmp_path / "turned.jpg")
    assert (photo.width, photo.height) == (20, 40)
