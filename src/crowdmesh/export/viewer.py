"""`viewer.html`: the people, a picture and the script of `viewer/`, in one file that opens offline.

To the page a photo is a video of one frame.
"""

import hashlib
import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from string import Template
from typing import Any

import msgspec
import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.export.meshes import Y_UP_FROM_Z_UP
from crowdmesh.export.pages import asset, encode_page
from crowdmesh.export.pictures import encode_jpeg
from crowdmesh.export.viewer_picture import picture_data, undistorted
from crowdmesh.export.viewer_tables import as_base64, body_tables, camera_table, people_table, table
from crowdmesh.geometry.rotations import rotate
from crowdmesh.render import detail_for
from crowdmesh.render.palette import colours_of
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.video import CameraMotion, Motion, Track

FOOTAGE_FILE = "footage.mp4"
_TIME_STEP_SECONDS = 1e-4
_USUAL_PLACES = 0.02, 0.98


def encode_viewer(reconstruction: Reconstruction, pixels: Pixels | None) -> bytes:
    bodies, count, elevation = reconstruction.bodies, len(reconstruction.bodies), reconstruction.elevation()
    columns = (
        reconstruction.numbers,
        bodies.height,
        reconstruction.places.height_std,
        bodies.shape,
        reconstruction.groups,
    )
    people = zip(*(column.tolist() for column in columns), strict=True)
    tracks = [Track(number, 0, 0, 0, height, std, tuple(shape), group) for number, height, std, shape, group in people]
    rows = Motion(
        frames=np.zeros(count, int),
        ids=reconstruction.numbers,
        boxes=reconstruction.boxes,
        scores=reconstruction.scores,
        inferred=~reconstruction.has_keypoints,
        bodies=bodies,
        places=reconstruction.places,
        velocity=np.zeros((count, 3)),
        facing=np.zeros(count),
        elevation=np.zeros(count) if elevation is None else elevation,
        planted=np.zeros((count, 2), bool),
    )
    block = encode_block(0, rows, RigidTransform.concatenate([scene_from_camera(reconstruction)]))
    still = None if pixels is None else undistorted(pixels, reconstruction.camera)
    shots = [shot_data(reconstruction, 0, "fixed")]
    return b"".join(page_parts(reconstruction.image or "Scene", None, shots, tracks, still, [block]))


def scene_from_camera(view: Reconstruction) -> RigidTransform:
    return Y_UP_FROM_Z_UP * view.to_ground


def shot_data(view: Reconstruction, start: int, camera_motion: CameraMotion) -> dict[str, Any]:
    """Of the shot whose first frame is `view`."""
    # Lines and areas are measured in the world frame, unless its z is not up.
    frames = {"world": view.to_world, "plan": view.to_world if view.plan_follows_world else view.to_plan}
    from_scene = {name: frame * scene_from_camera(view).inv() for name, frame in frames.items()}
    return {
        "start": int(start),
        "camera_motion": camera_motion,
        "has_ground": view.ground is not None,
        "focal": float(view.camera.fx),
        "focal_source": view.camera.source,
        "picture": picture_data(view.camera),
        **{f"{name}_from_scene": frame.as_matrix().T.ravel().tolist() for name, frame in from_scene.items()},
    }


def encode_block(start: int, rows: Motion, cameras: RigidTransform) -> bytes:
    """The frames from `start` on, each with its pose in the scene frame. The page decodes a block when it needs it.

    `rows` hold at least each person's first and last frame in the block.
    """
    rows = rows[np.lexsort((rows.frames, rows.ids))]
    poses = cameras.as_matrix()[rows.frames - start]
    beside_camera = rotate(poses[:, :3, :3], rows.places.position) + poses[:, :3, 3] * (0, 1, 0)
    extent = np.quantile(beside_camera, _USUAL_PLACES, axis=0).round(2).tolist() if len(rows) else []
    tables = {"cameras": camera_table(cameras), "people": people_table(rows, poses)}
    return _json_element(f'class="block" data-start="{start}" data-extent="{extent}"', tables)


def page_parts(
    title: str,
    times: Floats | None,
    shots: Sequence[dict[str, Any]],
    tracks: Sequence[Track],
    still: Pixels | None,
    blocks: Iterable[bytes],
) -> Iterator[bytes]:
    """The page's content, a piece at a time. A photo has no `times`. `still` is the first frame, undistorted."""
    script, most = asset("viewer.js"), _most_at_once(tracks)
    colours = colours_of(np.array([track.id for track in tracks], int))
    data = {
        "body": body_tables(detail_for(most)),
        "most_at_once": most,
        "supports": SUPPORTS,
        "shots": shots,
        "people": [_person_data(track, colour) for track, colour in zip(tracks, colours, strict=True)],
        "frames": table(time=(np.zeros(1) if times is None else times, _TIME_STEP_SECONDS)),
        "footage": None if times is None else FOOTAGE_FILE,
        "still": None if still is None else f"data:image/jpeg;base64,{as_base64(encode_jpeg(still))}",
    }
    kind = "photo" if times is None else "video"
    body = Template(asset("viewer.html")).substitute(title=html.escape(title), kind=kind, Kind=kind.title())
    digest = as_base64(hashlib.sha256(script.encode()).digest())
    head = encode_page(
        title, body, "viewer.css", f"img-src data:; media-src 'self' file:; script-src 'sha256-{digest}'"
    )
    return chain([head, _json_element('id="data"', data)], blocks, [f"<script>{script}</script>\n".encode()])


def _person_data(track: Track, colour: Pixels) -> dict[str, Any]:
    sizes = {name: np.round(getattr(track, name), 4).tolist() for name in ("height", "height_std", "shape")}
    return asdict(track) | sizes | {"colour": f"#{colour.tobytes().hex()}"}


def _most_at_once(tracks: Sequence[Track]) -> int:
    firsts, lasts = np.sort(np.reshape([(track.first_frame, track.last_frame) for track in tracks], (-1, 2)), axis=0).T
    return int((np.arange(1, len(tracks) + 1) - np.searchsorted(lasts, firsts)).max(initial=0))


def _json_element(attributes: str, data: object) -> bytes:
    # With no "<" in it, nothing in the data can end its element.
    text = msgspec.json.encode(data).replace(b"<", b"\\u003c")
    return f'<script type="application/json" {attributes}>'.encode() + text + b"</script>\n"
