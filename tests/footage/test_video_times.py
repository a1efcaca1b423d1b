import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from footage.clips import MPEG, OPEN_X264, RATE, X264, X265, number_of, numbers, painted, write
from support import SHARED_DATA, needs_data

from crowdmesh.footage import decoding, open_video

KINDS = {
    "closed.mp4": ("libx264", X264),
    "open.mp4": ("libx264", OPEN_X264),
    "refresh.mp4": ("libx264", {"x264-params": "keyint=12:intra-refresh=1:bframes=0:scenecut=0"}),
    "open.mkv": ("libx264", OPEN_X264),
    "open.ts": ("libx264", OPEN_X264),
    "open.avi": ("libx264", OPEN_X264),
    "open.h264": ("libx264", OPEN_X264),
    "closed.h264": ("libx264", X264),
    "closed.flv": ("libx264", X264),
    "hevc.mov": ("libx265", X265),
    "hevc.m2ts": ("libx265", X265),
    "hevc.hevc": ("libx265", X265),
    "untimed.hevc": ("libx265", {"x265-params": X265["x265-params"] + ":vui-timing-info=0"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "cpu-used": "8"}),
    "vp8.ivf": ("libvpx", {"g": "12", "cpu-used": "8"}),
    "mpeg4.avi": ("mpeg4", MPEG),
    "mpeg2.mpg": ("mpeg2video", MPEG),
    "mpeg2.m2v": ("mpeg2video", MPEG),
    "mpeg2.mxf": ("mpeg2video", MPEG),
    "mjpeg.avi": ("mjpeg", {"strict": "unofficial"}),
    "wmv2.wmv": ("wmv2", {"g": "12", "qmax": "4"}),
    "plain.y4m": ("rawvideo", {}),
}


def assert_any_part_matches_the_whole(footage, starts):
    whole = [frame.pixels() for frame in footage.frames()]
    assert len(whole) == len(footage.times)
    for start in starts:
        part = [frame.pixels() for frame in footage.frames(start, start + 2)]
        assert np.array_equal(part, whole[start : start + 2]), start


@pytest.mark.parametrize("name", KINDS)
def test_each_time_has_its_own_frame_wherever_reading_begins(tmp_path, monkeypatch, name):
    footage = open_video(write(tmp_path / name, 74, *KINDS[name]))
    assert footage.times == pytest.approx(np.arange(74) / RATE, abs=1e-6)
    assert numbers(footage) == list(range(74))
    assert_any_part_matches_the_whole(footage, [*range(9, 14), *range(33, 39), 72, 73])

    read, packets_of = [], decoding.packets_of
    monkeypatch.setattr(decoding, "packets_of", lambda *args: (read.append(1) or each for each in packets_of(*args)))
    assert numbers(footage, 73) == [73]
    assert len(read) < 55


def test_decoding_on_several_threads_gives_the_same(tmp_path, monkeypatch):
    footage = open_video(write(tmp_path / "a.mp4", 40, options=OPEN_X264))
    alone = [frame.pixels(50) for frame in footage.frames()]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    frames = list(pickle.loads(pickle.dumps(footage)).frames())
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda frame: frame.pixels(50), frames * 3)), alone * 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_a_variable_rate_keeps_its_times(tmp_path, name):
    ticks = np.cumsum([0, *np.random.default_rng(0).integers(1, 5, 29)])
    footage = open_video(write(tmp_path / name, 30, options={"bf": "0"} if "avi" in name else X264, ticks=ticks))
    assert footage.times == pytest.approx(ticks / RATE)
    assert numbers(footage) == list(range(30))


def test_start_and_end_choose_frames(tmp_path):
    footage = open_video(write(tmp_path / "a.mp4"), start=0.6, end=1.2)
    assert (footage.name, footage.first_frame, footage.camera) == ("a.mp4", 15, None)
    assert footage.times == pytest.approx(np.arange(15, 30) / RATE)
    assert numbers(footage) == list(range(15, 30))
    assert (numbers(footage, 13, 99), numbers(footage, 3, 3)) == ([28, 29], [])


def test_one_frame_is_a_video(tmp_path):
    footage = open_video(write(tmp_path / "a.mp4", [painted(7)]))
    assert (footage.times.tolist(), numbers(footage)) == ([0], [7])


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    footage = open_video(write(tmp_path / "a.mp4", ticks=range(-5, 35)))
    assert footage.times == pytest.approx(np.arange(35) / RATE)
    assert numbers(footage) == list(range(5, 40))
    assert_any_part_matches_the_whole(footage, range(10))


@pytest.mark.parametrize("first_tick", [1000, 2**33 * RATE // 90_000 - 20])
def test_a_broadcast_clock_may_start_anywhere_and_wrap(tmp_path, first_tick):
    footage = open_video(write(tmp_path / "a.ts", ticks=range(first_tick, first_tick + 40)))
    assert footage.times == pytest.approx(np.arange(40) / RATE)
    assert numbers(footage, 15) == list(range(15, 40))


@pytest.mark.parametrize("second_tick", [0, 100_000])
def test_joined_recordings_follow_each_other_though_clock_and_size_change(tmp_path, second_tick):
    larger = [painted(number, 256, 128) for number in range(20, 40)]
    parts = write(tmp_path / "1.ts", 20), write(tmp_path / "2.ts", larger, ticks=range(second_tick, second_tick + 20))
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    footage = open_video(tmp_path / "a.ts")
    assert footage.times == pytest.approx(np.arange(40) / RATE)
    assert numbers(footage) == list(range(40))
    assert {frame.pixels().shape for frame in footage.frames()} == {(64, 128, 3)}
    assert_any_part_matches_the_whole(footage, [19, 20, 33])


@pytest.mark.parametrize("name", ["open.ts", "hevc.m2ts", "open.h264", "mpeg2.m2v"])
def test_a_recording_that_was_joined_late_begins_at_its_first_whole_frame(tmp_path, name):
    path = write(tmp_path / name, 40, KINDS[name][0], KINDS[name][1])
    with av.open(path) as container:
        key = [each.pos for each in container.demux(video=0) if each.is_keyframe][1]
    path.write_bytes(path.read_bytes()[key - 3 * (192 if "m2ts" in name else 188) :])
    footage = open_video(path)
    assert numbers(footage) == list(range(12, 40))
    assert footage.times == pytest.approx(np.arange(28) / RATE, abs=1e-6)


def test_repeated_timestamps_are_spread(tmp_path):
    source = write(tmp_path / "a.mkv", 20, options={"bf": "0", "g": "5"})
    with av.open(source) as old, av.open(tmp_path / "b.mkv", "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in zip(range(20), old.demux(video=0), strict=False):
            packet.stream = stream
            packet.pts = packet.dts = 40 * (6 if number in (7, 8) else number)
            new.mux(packet)
    footage = open_video(tmp_path / "b.mkv")
    assert footage.times == pytest.approx(np.arange(20) / RATE)
    assert numbers(footage, 7) == list(range(7, 20))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_the_video_is_chosen_among_stills_and_previews(tmp_path, name):
    tracks = [[painted(200, 1024, 512)], [painted(100, 64, 32)] * 10, [painted(number) for number in range(10)]]
    with av.open(tmp_path / name, "w") as container:
        streams = [container.add_stream("mpeg4", RATE) for _ in tracks]
        for stream, frames in zip(streams, tracks, strict=True):
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for stream, frames in zip(streams, tracks, strict=True):
            for tick, frame in enumerate(map(av.VideoFrame.from_ndarray, frames)):
                frame.pts, frame.time_base = tick, Fraction(1, RATE)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    assert [number_of(frame) for frame in open_video(tmp_path / name).frames()] == list(range(10))


@needs_data
@pytest.mark.parametrize(
    ("name", "size", "count", "last_time"),
    [
        ("camcorder_interlaced.mts", (1920, 1080), 13, 0.48),
        ("gait_lab_60fps.mp4", (1080, 1920), 100, 1.65),
        ("iphone_hdr_turned.MOV", (720, 1280), 4, 0.1),
        ("room_one_by_one.mp4", (768, 432), 1394, 139.3),
        ("sport_vp9.mp4", (1768, 994), 230, 229 / 30),
        ("variable_rate_two_tracks.mp4", (768, 1024), 58, 2.1007),
    ],
)
def test_files_from_real_cameras(name, size, count, last_time):
    footage = open_video(SHARED_DATA / "clips" / name)
    assert (footage.size, len(footage.times), footage.times[-1]) == (size, count, pytest.approx(last_time))
    first, second = (frame.pixels() for frame in footage.frames(0, 2))
    assert first.shape == (size[1], size[0], 3)
    assert np.array_equal(next(footage.frames(1)).pixels(), second)
    assert b"ISO6709" not in pickle.dumps(footage)
