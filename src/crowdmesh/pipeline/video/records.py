"""Which frame each image of a file of keypoints or boxes is. Many tools leave out the frames with nobody in them."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from crowdmesh.errors import InputError
from crowdmesh.footage import natural_order
from crowdmesh.footage.timing import check_count
from crowdmesh.readers.keypoints import ImageRecord, RecordIndex
from crowdmesh.readers.names import portable

_log = logging.getLogger("crowdmesh")


def in_order(records: Sequence[ImageRecord], file: Path) -> list[ImageRecord | None]:
    """In the natural order of their names, with None wherever their numbers skip a step."""
    if not records:
        raise InputError(file, "lists no image")
    if (numbered := _numbered(records, file)) is None:
        named = {Path(f"{_listed(record)}.frame"): record for record in records}
        frames: list[ImageRecord | None] = [named[name] for name in natural_order(named)]
    else:
        numbers = sorted(numbered)
        gaps = [later - earlier for earlier, later in pairwise(numbers)]
        step, frames = min(gaps, default=1), [numbered[number] for number in numbers]
        if not any(gap % step for gap in gaps):
            check_count(file, count := sum(gaps) // step + 1)
            if count > len(numbers):
                _log.warning("%s skips %d of %d frames, which are taken as empty", file, count - len(numbers), count)
            if numbers[0] > step:
                _log.warning("%s begins at frame %d, which is taken as 0 s", file, numbers[0])
            return [numbered.get(number) for number in range(numbers[0], numbers[-1] + 1, step)]
    _log.warning("%s: its images are not numbered in even steps, so it is assumed that no frame is left out", file)
    return frames


def by_photo(records: Sequence[ImageRecord], photos: Sequence[Path], file: Path) -> list[ImageRecord | None]:
    found = list(map(RecordIndex(records).find, photos))
    if not any(found):
        raise InputError(file, f"names none of the frames, such as {photos[0].name}")
    return found


def by_frame_number(
    records: Sequence[ImageRecord], frames: range, to_the_end: bool, file: Path
) -> list[ImageRecord | None]:
    """For these `frames` of a video file, which may run `to_the_end` of it."""
    if not (numbered := _numbered(records, file)):
        raise InputError(file, "for a video, each image needs its frame's number as its name, or at the end of that")
    from_ultralytics = records[0].source.suffix.lower() == ".txt"
    counts_from_one = min(numbered) == 1 or from_ultralytics or (to_the_end and max(numbered) == frames.stop)
    first = int(min(numbered) > 0 and counts_from_one)
    if min(numbered) > 0 and not first:
        _log.warning("%s begins at frame %d; its frames are taken to count from 0", file, min(numbered))
    if to_the_end and max(numbered) - first >= frames.stop:
        raise InputError(file, f"lists frame {max(numbered)}, but the video has {frames.stop} frames")
    return [numbered.get(frame + first) for frame in frames]


def _listed(record: ImageRecord) -> str:
    return str(portable(record.name or record.image_id).parent / record.stem)


def _numbered(records: Sequence[ImageRecord], file: Path) -> dict[int, ImageRecord] | None:
    """By the last number in each name, if the names differ in nothing else."""
    names = [_listed(record) for record in records]
    if len(set(names)) < len(names):
        twice = next(name for name, following in pairwise(sorted(names)) if name == following)
        raise InputError(file, f"lists the frame {twice} twice")
    matches = [match for name in names if (match := re.fullmatch(r"(.*?)([0-9]{1,20})([^0-9]*)", name))]
    numbered = {int(match[2]): record for match, record in zip(matches, records, strict=False)}
    return numbered if len(numbered) == len(names) and len({(match[1], match[3]) for match in matches}) == 1 else None
