"""Scoring a folder of results against a data set on disk."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import Struct

from crowdmesh.errors import InputError
from crowdmesh.evaluation.published import read_3dpw, read_jta, read_mupots, read_panoptic
from crowdmesh.evaluation.scoring import score_frames
from crowdmesh.evaluation.tracks import score_tracks
from crowdmesh.evaluation.true_tracks import read_true_tracks
from crowdmesh.evaluation.truth import TrueFrame, read_truth
from crowdmesh.readers.documents import read_json, typed
from crowdmesh.readers.names import portable, shared_folders
from crowdmesh.scene.storage import read_scene
from crowdmesh.scene.video_storage import VIDEO_FILE, read_video

Layout = Literal["crowdmesh", "mupots", "3dpw", "panoptic", "jta"]
LAYOUTS: dict[Layout, Callable[[Path], Iterable[TrueFrame]]] = {
    "crowdmesh": read_truth,
    "mupots": read_mupots,
    "3dpw": read_3dpw,
    "panoptic": read_panoptic,
    "jta": read_jta,
}


def evaluate(
    results_folder: str | Path, truth_path: str | Path, layout: Layout = "crowdmesh", every: int = 1
) -> dict[str, float]:
    """The figures of the `scene.json` files under `results_folder`, on the truth's frames 0, `every`, 2 `every` …

    If the folder is a video's result, the figures of its tracks.
    """
    results_folder = Path(results_folder)
    if layout not in LAYOUTS:
        raise InputError("layout", f"{layout!r} is not one of {', '.join(LAYOUTS)}")
    if every < 1:
        raise InputError("every", "must be 1 or more")
    if results_folder.name == VIDEO_FILE or (results_folder / VIDEO_FILE).exists():
        if layout != "crowdmesh" or every != 1:
            raise InputError(results_folder, "is a video's result, and layout and every are only for photos")
        return score_tracks(read_true_tracks(Path(truth_path)), read_video(results_folder))
    if not results_folder.is_dir():
        raise InputError(results_folder, "is not a folder of results")
    if (video := min(results_folder.glob(f"*/{VIDEO_FILE}"), default=None)) and not any(
        results_folder.rglob("scene.json")
    ):
        raise InputError(results_folder, f"holds videos' results; give the folder of one, such as {video.parent}")
    frames = list(LAYOUTS[layout](Path(truth_path)))
    if not frames:
        raise InputError(truth_path, "has no labelled frames")
    files = _result_files(results_folder, [portable(frame.image) for frame in frames])
    if not any(files):
        expected = results_folder / portable(frames[0].image).with_suffix("") / "scene.json"
        raise InputError(results_folder, f"has no result for any frame of {truth_path}, such as {expected}")
    return score_frames(frames[::every], (read_scene(file) if file else None for file in files[::every]))


class _Named(Struct):
    image: str = ""


def _result_files(folder: Path, images: Sequence[PurePosixPath]) -> list[Path | None]:
    """For each image, the scene with its name, or else its stem, whose folders do not contradict its own."""
    by_name = defaultdict(list)
    for index, image in enumerate(images):
        for name in {image.name, image.stem}:
            by_name[name].append(index)
    claims: defaultdict[int, list[tuple[bool, Path]]] = defaultdict(list)
    for file in sorted(folder.rglob("scene.json")):
        place = portable(file.parent.relative_to(folder))
        result = place.parent / portable(typed(read_json(file), _Named, file).image or place.name).name
        fitting = [
            index
            for index in by_name.get(result.name) or by_name.get(result.stem, [])
            if shared_folders(images[index], result) == min(len(images[index].parts), len(result.parts)) - 1
        ]
        fitting = [index for index in fitting if images[index].parent == result.parent] or fitting
        if len(fitting) > 1:
            raise InputError(file, f"could be the result of {images[fitting[0]]} or of {images[fitting[1]]}")
        for index in fitting:
            claims[index].append((images[index].name == result.name, file))
    files: list[Path | None] = [None] * len(images)
    for index, claimed in claims.items():
        best = [file for exact, file in claimed if exact] or [file for _, file in claimed]
        if len(best) > 1:
            raise InputError(folder, f"has two results for {images[index]}: {best[0]} and {best[1]}")
        files[index] = best[0]
    return files
