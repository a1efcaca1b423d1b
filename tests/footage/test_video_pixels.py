from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from footage.clips import X264, painted, write

from crowdmesh.footage import open_video

LOSSLESS = {"qp": "0"}
COLOURS = np.array([[200, 40, 30], [30, 180, 60], [40, 60, 210], [224, 172, 140], [10, 10, 10], [245, 245, 245]])
MATRICES = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}


def first_pixels(path, **options):
    return next(open_video(path, **options).frames()).pixels()


def bars(path, signals, matrix, tags, *, full=False, bits=8, size=(96, 16), options=LOSSLESS):
    """Writes R'G'B' signals from 0 to 1 by the standards' formulas. Returns each bar's RGB and grey, as read."""
    red, blue = MATRICES[matrix]
    luma = signals @ [red, 1 - red - blue, blue]
    yuv = np.stack([luma, (signals[:, 2] - luma) / (2 - 2 * blue), (signals[:, 0] - luma) / (2 - 2 * red)])
    gain, offset = ([255] * 3, [0, 128, 128]) if full else ([219, 224, 224], [16, 128, 128])
    codes = np.rint((yuv.T * gain + offset).T * 2 ** (bits - 8)).astype(np.uint8 if bits == 8 else np.uint16)
    layout = "yuv444p" if bits == 8 else "yuv444p10le"
    frame = av.VideoFrame(*size, layout)
    for plane, values in zip(frame.planes, codes, strict=True):
        rows = np.frombuffer(plane, codes.dtype).reshape(size[1], -1)
        rows[:, : size[0]] = values[np.arange(size[0]) * len(values) // size[0]]

    def prepare(stream):
        for name, value in {**tags, "color_range": 2 if full else 1}.items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)

    (read,) = open_video(write(path, [frame], options=options, layout=layout, prepare=prepare)).frames()
    middles = ((np.arange(len(signals)) + 0.5) * size[0] / len(signals)).astype(int)
    return read.pixels()[8, middles].astype(int), read.grey(size[0])[8, middles].astype(int)


@pytest.mark.parametrize("options", [LOSSLESS, {"qp": "1", "flags": "+ildct"}])
@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", [1, 6])
def test_the_stated_matrix_and_range_are_used(tmp_path, matrix, full, bits, options):
    tags = {"colorspace": matrix}
    rgb, grey = bars(tmp_path / "a.mp4", COLOURS / 255, matrix, tags, full=full, bits=bits, options=options)
    assert rgb == pytest.approx(COLOURS, abs=3)
    assert grey[-2:] == pytest.approx([10, 245], abs=2)


@pytest.mark.parametrize(("matrix", "size"), [(6, (720, 16)), (1, (1280, 16))])
def test_an_untagged_matrix_goes_by_the_size(tmp_path, matrix, size):
    assert bars(tmp_path / "a.mp4", COLOURS / 255, matrix, {}, size=size)[0] == pytest.approx(COLOURS, abs=3)


def pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    light = nits / 1000
    scene = light * (light @ [0.2627, 0.678, 0.0593])[:, None] ** (1 / 1.2 - 1)
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize(("transfer", "encode"), [(16, pq), (18, hlg)])
def test_hdr_keeps_ordinary_colours_and_the_order_of_highlights(tmp_path, transfer, encode):
    ordinary = np.array([[160, 80, 70], [80, 150, 90], [70, 90, 170], [180, 140, 115], [40, 40, 40], [110, 110, 110]])
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    nits = np.vstack([203 * (ordinary / 255) ** 2.4 @ to_bt2020.T, np.outer([203, 400, 1000], np.ones(3))])
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    rgb, grey = bars(tmp_path / "a.mp4", encode(nits), 9, tags, bits=10, size=(144, 16))
    assert rgb[:6] == pytest.approx(ordinary, abs=5)
    assert grey[4:6] == pytest.approx([40, 110], abs=3)
    assert 215 < rgb[6, 1] < rgb[7, 1] < rgb[8, 1] <= 255


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("anticlockwise", [0, 90, 180, 270])
def test_the_display_matrix_and_then_the_turn_are_applied(tmp_path, anticlockwise, mirrored):
    def prepare(stream):
        stream.set_display_rotation(anticlockwise, hflip=mirrored)

    stored = first_pixels(write(tmp_path / "plain.mp4", [painted(3)]))
    path = write(tmp_path / "turned.mp4", [painted(3)], prepare=prepare)
    shown = np.rot90(stored, anticlockwise // 90)[:, :: -1 if mirrored else 1]
    assert np.array_equal(first_pixels(path), shown)
    footage = open_video(path, turn=90)
    (frame,) = footage.frames()
    assert np.array_equal(frame.pixels(), np.rot90(shown, -1))
    assert footage.size == shown.shape[:2]
    assert frame.grey(32).shape == (shown.shape[1] // 4, shown.shape[0] // 4)


def test_pixels_are_made_square(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    path = write(tmp_path / "a.mp4", [painted(5, 96, 64)], options=LOSSLESS, prepare=prepare)
    assert first_pixels(path)[:32, 8::16] == pytest.approx(painted(5)[:32, 8::16].astype(int), abs=3)
    assert open_video(path, turn=270).size == (64, 128)


def test_odd_sizes_are_kept_and_nothing_is_enlarged(tmp_path):
    (frame,) = open_video(write(tmp_path / "a.mkv", [painted(5, 67, 35)], "ffv1", {})).frames()
    assert frame.pixels(1000) == pytest.approx(painted(5, 67, 35).astype(int), abs=3)
    assert frame.grey(1000) == pytest.approx(painted(5, 67, 35)[..., 0].astype(int), abs=2)
    assert frame.pixels(20).shape == (10, 20, 3)


@pytest.mark.parametrize(("codec", "layout"), [("png", "rgb24"), ("png", "gray"), ("prores", "yuv422p10le")])
def test_other_layouts_of_pixels(tmp_path, codec, layout):
    (frame,) = open_video(write(tmp_path / "a.mov", [painted(5)], codec, {}, layout=layout)).frames()
    assert np.abs(frame.pixels() - painted(5).astype(int)).mean() < 2
    assert np.abs(frame.grey(128) - painted(5)[..., 0].astype(int)).mean() < 2


def test_a_frame_of_another_shape_is_fitted_without_stretching(tmp_path):
    white = np.full((128, 64, 3), 255, np.uint8)
    parts = write(tmp_path / "1.ts", 12), write(tmp_path / "2.ts", [white] * 3)
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    (frame,) = open_video(tmp_path / "a.ts").frames(14)
    assert np.array_equal(frame.pixels() > 127, np.pad(white[:64, :32] > 0, [(0, 0), (48, 48), (0, 0)]))


@pytest.mark.parametrize("first_row", [0, 1])
def test_interlaced_frames_show_the_instant_of_their_first_field(tmp_path, first_row):
    def scene(field):
        return cv2.rectangle(np.zeros((64, 256, 3), np.uint8), (8 * field, 0), (8 * field + 15, 63), (255,) * 3, -1)

    woven = [scene(2 * number + 1) for number in range(14)]
    for number, pixels in enumerate(woven):
        pixels[first_row::2] = scene(2 * number)[first_row::2]

    def prepare(stream):
        stream.codec_context.flags |= av.codec.context.Flags.interlaced_dct

    graph = av.filter.Graph()
    source = graph.add_buffer(width=256, height=64, format="rgb24", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", "bff" if first_row else "tff"), graph.add("buffersink")).configure()
    frames = [graph.push(av.VideoFrame.from_ndarray(pixels)) or graph.pull() for pixels in woven]
    path = write(tmp_path / "a.ts", frames, options={**X264, "qp": "1"}, prepare=prepare)
    footage = open_video(path)
    whole = [frame.pixels() for frame in footage.frames()]
    assert np.array_equal(np.array(whole) > 127, [scene(2 * number) > 127 for number in range(14)])
    assert all(np.array_equal(next(footage.frames(at, at + 1)).pixels(), whole[at]) for at in (0, 11, 12, 13))

    (tmp_path / "mixed.ts").write_bytes(write(tmp_path / "b.ts", [scene(0)] * 3).read_bytes() + path.read_bytes())
    (frame,) = open_video(tmp_path / "mixed.ts").frames(8, 9)
    assert np.array_equal(frame.pixels() > 127, scene(10) > 127)
