"""From a clip to its result, in this process and with no file that has a name."""

import weakref
from collections.abc import Callable
from io import BytesIO
from tempfile import TemporaryFile

from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.clips import Clip
from crowdmesh.pipeline.video.parts import Segment, observe_part, part_ranges, read_part, write_part
from crowdmesh.pipeline.video.result import Video
from crowdmesh.pipeline.video.stages import solve_video
from crowdmesh.scene.video import Lazy
from crowdmesh.scene.video_storage import read_video


def reconstruct_clip(clip: Clip, settings: Settings) -> Video:
    inputs.check_files(settings)
    with TemporaryFile() as spool:
        ends = [0]
        for frames in part_ranges(clip.times):
            ends.append(ends[-1] + spool.write(encode_part(clip, frames, settings)))

        def part(index: int) -> list[Segment]:
            spool.seek(ends[index])
            return read_part(BytesIO(spool.read(ends[index + 1] - ends[index])))

        file = TemporaryFile()  # noqa: SIM115
        try:
            solve_video(clip, Lazy(len(ends) - 1, part), settings, file)
            video = Video(**vars(read_video(file)), footage=clip.footage)
        except BaseException:
            file.close()
            raise
    weakref.finalize(video.chunks, file.close)
    return video


def encode_part(clip: Clip, frames: range, settings: Settings, advance: Callable[[], object] = bool) -> bytes:
    """Every part passes through its stored form, so that a resumed run and a cluster give the same result."""
    content = BytesIO()
    write_part(observe_part(clip, frames, settings, advance), content)
    return content.getvalue()
