import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from footage.clips import numbers, painted
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from crowdmesh.errors import InputError
from crowdmesh.footage import natural_order, open_frames, regular_times
from crowdmesh.photo import open_photo


@pytest.fixture
def paths(tmp_path):
    for number in range(12):
        Image.fromarray(painted(number)).save(tmp_path / f"frame{number}.png")
    return sorted(tmp_path.iterdir())


def test_photos_are_frames_in_the_natural_order(paths):
    footage = pickle.loads(pickle.dumps(open_frames(paths, 10, "walk", start=0.3, end=1.1)))
    assert (footage.name, footage.size, footage.first_frame, footage.camera) == ("walk", (128, 64), 3, None)
    assert footage.times == pytest.approx(np.arange(3, 11) / 10)
    assert (numbers(footage), numbers(footage, 6, 99)) == (list(range(3, 11)), [9, 10])


def test_a_turn_is_clockwise(paths):
    footage = open_frames(paths, 10, "walk", turn=90)
    (frame,) = footage.frames(5, 6)
    assert np.array_equal(frame.pixels(), np.rot90(painted(5), -1))
    assert (footage.size, frame.grey(32).shape) == ((64, 128), (32, 16))


def test_a_bad_frame_is_named_when_its_pixels_are_wanted(paths):
    Image.new("RGB", (64, 64)).save(paths[0].with_name("frame4.png"))
    paths[0].with_name("frame5.png").write_text("no")
    odd, broken = open_frames(paths, 10, "walk").frames(4, 6)
    with pytest.raises(InputError, match=r"frame4\.png: it is 64 × 64, but the first frame, frame0\.png, is 128 × 64"):
        odd.grey(32)
    with pytest.raises(InputError, match=r"frame5\.png: not a JPEG"):
        broken.pixels()


def test_the_first_photo_gives_the_lens(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Tag.FocalLengthIn35mmFilm] = 28
    Image.new("RGB", (160, 120)).save(path := tmp_path / "1.jpg", exif=exif)
    camera = open_frames([path], 10, "walk").camera
    assert camera and camera == open_photo(path).camera


def test_natural_order():
    names = ["1.png", "02.png", "2.png", "10.png", "a.png", "A2_9.png", "a2_10.png", "a10_1.png", "b².png"]
    assert [path.name for path in natural_order(map(Path, reversed(names)))] == names


def test_regular_times():
    times, first = regular_times(100, 30000 / 1001, start=1.001, end=2.002)
    assert (first, len(times), times[0]) == (30, 30, pytest.approx(1.001))
    for count, fps, cause in [(0, 10, "no frames"), (5, 0, "frame rate"), (5, np.nan, "frame rate"), (5, 1e4, "limit")]:
        with pytest.raises(InputError, match=f"poses.json: .*{cause}"):
            regular_times(count, fps, source="poses.json")


def test_ffmpeg_is_not_loaded_before_a_video_is_opened():
    code = "import sys, crowdmesh.footage; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
