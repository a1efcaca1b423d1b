"""The table of outputs: which files each name stands for, for a photo and for a video."""

from collections.abc import Collection, Iterable
from typing import Literal

from crowdmesh import export
from crowdmesh.errors import InputError
from crowdmesh.export.viewer import FOOTAGE_FILE
from crowdmesh.pipeline.settings import Location
from crowdmesh.scene.video_storage import VIDEO_FILE

Medium = Literal["photo", "video"]

FILES = export.OUTPUT_FILES | {"groups": "groups.png", "textured": "scene_textured.glb", "smpl": "smpl.npz"}
PERSON_FOLDERS = ("bvh", "trc", "smpl")
"""Of a video. Each has a file for each person."""
VIDEO_FILES = {
    "scene": (VIDEO_FILE,),
    "glb": ("scene.glb",),
    "overlay": ("overlay.mp4",),
    "plan": ("plan.png",),
    "viewer": ("viewer.html", FOOTAGE_FILE),
    "csv": ("tracks.csv", "people.csv"),
    "trajectories": ("trajectories.txt",),
    "mot": ("mot.txt",),
    **{name: (name,) for name in PERSON_FOLDERS},
}
DEMO_PHOTO, DEMO_VIDEO = "painted.png", "painted.mp4"

_KNOWN = {"photo": list(FILES), "video": list(VIDEO_FILES)}
_DEFAULTS = {"photo": export.DEFAULT_OUTPUTS, "video": (*export.DEFAULT_OUTPUTS, "trajectories")}


def choose_outputs(
    outputs: str | Iterable[str] | None,
    body: Location | None = None,
    medium: Medium = "photo",
    present: Collection[Medium] = (),
) -> tuple[str, ...]:
    """Each once, in the table's order. A string lists them with commas. An SMPL file as `body` adds `smpl`.

    An output of the other medium is passed over if that is among those `present`, and is otherwise refused.
    """
    outputs = _DEFAULTS[medium] if outputs is None else outputs
    names = {name.strip() for name in (outputs.split(",") if isinstance(outputs, str) else outputs)}
    if body is not None:
        names.add("smpl")
    elif "smpl" in names:
        raise InputError("outputs", "smpl needs your SMPL model, given as body")
    usable = dict.fromkeys(name for each in sorted(present or [medium]) for name in _KNOWN[each])
    for name in sorted(names - usable.keys()):
        owner = next((each for each, known in _KNOWN.items() if name in known), None)
        cause = f"is only for {owner}s; choose among" if owner else "is not one of"
        raise InputError("outputs", f"{name!r} {cause} {', '.join(usable)}")
    return tuple(name for name in _KNOWN[medium] if name in names)


def video_names(outputs: Iterable[str], has_pixels: bool) -> list[str]:
    """The files and folders of a video's outputs."""
    return [name for output in outputs for name in VIDEO_FILES[output] if has_pixels or name != FOOTAGE_FILE]
