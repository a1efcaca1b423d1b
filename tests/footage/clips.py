"""Tiny videos whose frames show their own numbers."""

from fractions import Fraction

import av
import numpy as np

RATE = 25
X264 = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"}
OPEN_X264 = {"x264-params": X264["x264-params"] + ":open-gop=1"}
X265 = {"x265-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:log-level=none:pools=none"}
MPEG = {"g": "12", "bf": "2", "sc_threshold": "1000000000", "qmax": "4"}


def painted(number, width=128, height=64):
    """Eight bars give its bits, above noise that makes every packet worth damaging."""
    bits = number >> (np.arange(width) * 8 // width) & 1
    pixels = np.random.default_rng(number).integers(100, 156, (height, width, 1), np.uint8).repeat(3, axis=2)
    pixels[: height // 2] = 255 * bits[:, None]
    return pixels


def number_of(frame):
    grey = frame.grey(64)
    bars = grey[len(grey) // 4, ((np.arange(8) + 0.5) * grey.shape[1] / 8).astype(int)]
    return int((bars > 127) @ (1 << np.arange(8)))


def numbers(footage, *span):
    return [number_of(frame) for frame in footage.frames(*span)]


def write(path, frames=40, codec="libx264", options=X264, *, ticks=None, rate=RATE, layout="yuv420p", **more):
    """`frames` is a count, RGB arrays or PyAV frames. `prepare` may change the stream. The rest is for the muxer."""
    frames = [painted(number) for number in range(frames)] if isinstance(frames, int) else frames
    frames = [av.VideoFrame.from_ndarray(each) if isinstance(each, np.ndarray) else each for each in frames]
    prepare = more.pop("prepare", None)
    with av.open(path, "w", container_options=more) as container:
        stream = container.add_stream(codec, rate, options={"threads": "1", **options})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, layout
        if prepare:
            prepare(stream)
        for frame, tick in zip(frames, range(len(frames)) if ticks is None else ticks, strict=True):
            frame.pts, frame.time_base = int(tick), Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def packets(path):
    """The position and size of each, in the order of decoding."""
    with av.open(path) as container:
        return [(each.pos, each.size) for each in container.demux(video=0) if each.size]
