import av
import numpy as np
import pytest

from crowdmesh.export.mp4 import write_mp4

COLOURS = np.array([(220, 30, 30), (30, 200, 40), (40, 60, 230), (128, 128, 128), (250, 210, 60)], np.uint8)


def plain(colours, width=65, height=37):
    return (np.full((height, width, 3), colour) for colour in colours)


@pytest.mark.parametrize("times", [np.arange(5) * 1001 / 30000, np.array([7, 7.04, 7.08, 7.5, 7.54]), np.zeros(1)])
def test_frames_keep_their_times_and_colours(times, tmp_path):
    write_mp4(plain(COLOURS[: len(times)]), times, path := tmp_path / "clip.mp4")
    with av.open(path) as container:
        [stream] = container.streams
        frames = list(container.decode(stream))
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 66, 38)
        last = np.median(np.diff(times)) if len(times) > 1 else 0.04
        assert stream.duration * stream.time_base == pytest.approx(np.ptp(times) + last, abs=1e-4)
    assert [frame.time for frame in frames] == pytest.approx(times - times[0], abs=1e-5)
    assert (frames[0].colorspace, frames[0].color_range) == (6, 1)
    seen = [frame.to_ndarray(format="rgb24").mean(axis=(0, 1)) for frame in frames]
    np.testing.assert_allclose(seen, COLOURS[: len(times)], atol=4)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_frames_of_one_time_are_all_kept(tmp_path):
    write_mp4(plain(COLOURS), np.array([0, 0, 0.1, 0.1, 0.2]), path := tmp_path / "clip.mp4")
    with av.open(path) as container:
        assert len(list(container.decode(video=0))) == 5


def test_a_failure_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="longer"):
        write_mp4(plain(COLOURS), np.arange(6.0), tmp_path / "clip.mp4")
    assert not list(tmp_path.iterdir())
