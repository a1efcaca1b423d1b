import os
import re

import av
import numpy as np
import pytest
from footage.clips import MPEG, RATE, X264, X265, numbers, packets, painted, write
from PIL import Image

from crowdmesh.errors import InputError
from crowdmesh.footage import open_video, shapes, timing
from crowdmesh.formats import PHOTO_SUFFIXES, VIDEO_SUFFIXES, is_video

KINDS = {"h264": ("libx264", X264), "hevc": ("libx265", X265), "mpeg4": ("mpeg4", MPEG), "mpeg2": ("mpeg2video", MPEG)}


def assert_the_advice_works(path, error, damaged_frame):
    assert str(error).startswith(f"{path}: the video is damaged or cut short at ")
    end = float(re.search(r"--end (\S+)", str(error))[1])
    assert abs(end * RATE - damaged_frame) <= 4  # Frames are stored out of order.
    footage = open_video(path, end=end)
    assert numbers(footage) == np.rint(footage.times * RATE).tolist()
    assert len(footage.times) >= damaged_frame - 4


@pytest.mark.parametrize("into_packet", [0, 0.5])
@pytest.mark.parametrize(
    ("name", "muxer"),
    [
        ("h264.mp4", {"movflags": "faststart"}),
        ("hevc.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("h264.mkv", {}),
        ("mpeg4.avi", {}),
        ("h264.avi", {}),
    ],
)
def test_a_file_that_is_cut_short_is_refused_at_once(tmp_path, name, muxer, into_packet):
    path = write(tmp_path / name, 40, *KINDS[name.split(".")[0]], **muxer)
    position, size = packets(path)[29]
    os.truncate(path, position + int(into_packet * size))
    with pytest.raises(InputError) as raised:
        open_video(path)
    assert_the_advice_works(path, raised.value, 29)


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("name", ["h264.mp4", "hevc.mp4", "h264.ts", "mpeg2.ts", "mpeg4.avi", "mpeg2.m2v"])
def test_damage_is_named_and_the_rest_can_be_read(tmp_path, monkeypatch, name, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    path = write(tmp_path / name, 40, *KINDS[name.split(".")[0]])
    (position, size), data = packets(path)[25], bytearray(path.read_bytes())
    start = position if name.endswith("mp4") else position + size // 3
    data[start : start + size // 3] = bytes(size // 3)
    path.write_bytes(data)
    with pytest.raises(InputError) as raised:
        numbers(open_video(path))
    assert_the_advice_works(path, raised.value, 25)
    assert numbers(open_video(path, start=38 / RATE)) == [38, 39]


@pytest.mark.parametrize("name", ["hevc.ts", "h264.m2ts"])
def test_a_transport_stream_that_is_torn_or_lacks_packets_is_refused_at_once(tmp_path, name):
    path = write(tmp_path / name, 40, *KINDS[name.split(".")[0]])
    data, (position, _), length = path.read_bytes(), packets(path)[29], 192 if "m2ts" in name else 188
    for damaged in (data[: position + 400], data[: position + length] + data[position + 2 * length :]):
        path.write_bytes(damaged)
        with pytest.raises(InputError) as raised:
            open_video(path)
        assert_the_advice_works(path, raised.value, 29)
    assert numbers(open_video(path, start=36 / RATE)) == [36, 37, 38, 39]


def test_a_live_recording_with_no_stated_length_is_whole(tmp_path):
    assert numbers(open_video(write(tmp_path / "a.mkv", 20, live="1"))) == list(range(20))


def test_files_that_hold_no_video(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder.mp4").mkdir()
    (tmp_path / "text.mp4").write_text("not a video\n" * 100)
    Image.fromarray(painted(0)).save(tmp_path / "photo.mp4", "JPEG")
    os.truncate(write(tmp_path / "no_index.mp4"), 5000)
    with av.open(tmp_path / "song.mp4", "w") as container:
        sound, cover = container.add_stream("aac", 8000), container.add_stream("png", width=128, height=64)
        cover.codec_context.pix_fmt = "rgb24"
        cover.disposition = av.stream.Disposition.attached_pic
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
        samples.sample_rate = 8000
        container.mux([*cover.encode(av.VideoFrame.from_ndarray(painted(0))), *cover.encode()])
        container.mux([*sound.encode(samples), *sound.encode()])
    causes = {"empty": "is empty", "folder": "not a file", "missing": "no such file", "song": "no video track"}
    causes |= {"text": "not a video", "photo": "not a video", "no_index": "before its index"}
    for stem, cause in causes.items():
        with pytest.raises(InputError, match=f"{stem}.mp4: .*{cause}"):
            open_video(tmp_path / f"{stem}.mp4")


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_list_of_other_files_is_not_followed(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "other.ts", 3)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="not a video"):
        open_video(tmp_path / name)


@pytest.mark.parametrize("name", ["concat:other.mp4", "12:30 é %d.mp4", os.fsdecode(b"caf\xe9.mp4"), "wrong.m3u8"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "other.mp4", 1)
    path = write(tmp_path / "a.mp4", 3).rename(name)
    assert (numbers(open_video(path)), open_video(path).name) == ([0, 1, 2], name)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write(tmp_path / "a.avi", 3)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xff\xfe\xe9"))
    assert numbers(open_video(path)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": -1}, "0 seconds or more"),
        ({"start": np.nan}, "0 seconds or more"),
        ({"end": 0}, "must be after the start"),
        ({"start": 0.2, "end": 0.1}, "must be after the start"),
        ({"start": 5}, r"after its last frame, at 0\.360 s"),
        ({"start": 0.01, "end": 0.02}, r"the next is at 0\.040 s"),
        ({"turn": 45}, "multiple of 90"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        open_video(write(tmp_path / "a.mp4", 10), **options)


def test_limits(tmp_path, monkeypatch):
    assert len(open_video(write(tmp_path / "a.mkv", 10, rate=1000)).times) == 10
    with pytest.raises(InputError, match="limit of 1000, not 2000"):
        open_video(write(tmp_path / "a.mp4", 10, rate=2000))
    monkeypatch.setattr(timing, "MAX_FRAMES", 9)
    with pytest.raises(InputError, match="limit of 9 frames"):
        open_video(tmp_path / "a.mkv")
    monkeypatch.setattr(shapes, "MAX_FRAME_PIXELS", 8000)
    with pytest.raises(InputError, match="128 × 64 is more than the limit"):
        open_video(tmp_path / "a.mkv")


def test_videos_are_found_by_suffix(tmp_path):
    assert [is_video(tmp_path / name) for name in ("a.MOV", "a.mts", "a.gif", "mp4")] == [True, True, False, False]
    assert not VIDEO_SUFFIXES & PHOTO_SUFFIXES
