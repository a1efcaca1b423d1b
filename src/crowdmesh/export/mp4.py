"""Pictures as an MP4 file that browsers play. It is encoded from bare pixels, so it has no sound or metadata."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.files import replacing
from crowdmesh.threads import core_count

_TICK = Fraction(1, 90_000)
_LONE_FRAME_TICKS = 3600
_SECONDS_BETWEEN_KEYFRAMES = 2
_X264_PARAMS = "cabac=1:deblock=1"
"""What the fastest preset leaves out, though it costs little time and saves a fifth of the size."""
# OpenCV converts with BT.601's matrix, which players would not assume of a large picture.
_COLOUR_TAGS = {"colorspace": "smpte170m", "color_primaries": "bt709", "color_trc": "iec61966-2-1", "color_range": "tv"}


def write_mp4(frames: Iterable[Pixels], times: Floats, path: Path, crf: int = 24, preset: str = "ultrafast") -> None:
    """H.264 of RGB frames (H, W, 3), one for each of `times` in seconds. The file's clock starts at the first.

    An odd side gains a copy of its last pixels. `crf` and `preset` are x264's.
    """
    order = np.arange(len(times))
    ticks = np.maximum.accumulate(np.rint((times - times[0]) * _TICK.denominator).astype(int) - order) + order
    usual = int(np.median(np.diff(ticks))) if len(ticks) > 1 else _LONE_FRAME_TICKS
    durations = dict(zip(ticks.tolist(), np.diff(ticks, append=ticks[-1] + usual).tolist(), strict=True))
    rate = (1 / (usual * _TICK)).limit_denominator(1001)
    keyframes = max(round(_SECONDS_BETWEEN_KEYFRAMES * rate), 1)
    # Frames that are stored out of order would make a variable rate's start and length depend on the player.
    options = {"crf": crf, "preset": preset, "g": keyframes, "bf": 0, "threads": core_count()}
    options |= _COLOUR_TAGS | {"x264-params": _X264_PARAMS}
    with replacing(path) as partial, av.open(partial, "w", "mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate, {name: str(value) for name, value in options.items()})
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, codec.thread_type, stream.time_base = "yuv420p", _TICK, "FRAME", _TICK

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations[packet.pts]
                container.mux(packet)

        for pixels, tick in zip(frames, durations, strict=True):
            frame = _yuv_frame(pixels)
            frame.pts, frame.time_base = tick, _TICK
            if not tick:
                codec.width, codec.height = frame.width, frame.height
            encode(frame)
        encode(None)


def _yuv_frame(pixels: Pixels) -> av.VideoFrame:
    height, width = pixels.shape[:2]
    even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge") if height % 2 or width % 2 else pixels
    planes = np.asarray(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), np.uint8)
    return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
