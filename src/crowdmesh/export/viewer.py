"""`viewer.html`: the scene, the photo and the script of `viewer/`, in one file that opens offline."""

import base64
import hashlib
import html
from string import Template
from typing import Any

import msgspec
import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.export.lens import CAMERA_FROM_GL, pixel_grid
from crowdmesh.export.meshes import Y_UP_FROM_Z_UP, mesh_for, posed_vertices
from crowdmesh.export.pages import asset, encode_page
from crowdmesh.export.pictures import encode_jpeg
from crowdmesh.render.palette import colours_of
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction

_STEPS_PER_HEIGHT = 2**14
_PHOTO_GRID, _FISHEYE_GRID = 25, 97


def encode_viewer(reconstruction: Reconstruction, pixels: Pixels | None) -> bytes:
    title, script = reconstruction.image or "Scene", asset("viewer.js")
    # With no "<" in it, nothing in the data can end its script element.
    data = msgspec.json.encode(_scene_data(reconstruction, pixels)).decode().replace("<", "\\u003c")
    body = Template(asset("viewer.html")).substitute(title=html.escape(title), data=data, script=script)
    digest = _base64(hashlib.sha256(script.encode()).digest())
    return encode_page(title, body, f"img-src data:; script-src 'sha256-{digest}'")


def _scene_data(reconstruction: Reconstruction, pixels: Pixels | None) -> dict[str, Any]:
    # WebGL has single precision, so the page draws about the camera, and has the world's coordinates only as text.
    camera, bodies, to_scene = reconstruction.camera, reconstruction.bodies, Y_UP_FROM_Z_UP * reconstruction.to_ground
    grid = pixel_grid(camera, _FISHEYE_GRID if camera.fisheye else _PHOTO_GRID)
    scene_from_gl = to_scene * RigidTransform.from_rotation(Rotation.from_matrix(CAMERA_FROM_GL))
    pelvis = to_scene.apply(bodies.pelvis)
    offsets = posed_vertices(bodies, to_scene) - pelvis[:, None].astype(np.float32)
    offsets *= (_STEPS_PER_HEIGHT / bodies.height)[:, None, None]
    return {
        "has_ground": reconstruction.ground is not None,
        "camera": {
            "focal": float(camera.fx),
            "source": camera.source,
            "matrix": scene_from_gl.as_matrix().T.ravel().tolist(),
            "rays": _rounded((camera.rays(grid) @ CAMERA_FROM_GL).ravel(), 6),
        },
        "people": _people_data(reconstruction, to_scene),
        "steps_per_height": _STEPS_PER_HEIGHT,
        "vertices": _base64(offsets.round().astype("<i2").tobytes()),
        "faces": _base64(mesh_for(bodies).faces.astype("<u2").tobytes()),
        "photo": None if pixels is None else f"data:image/jpeg;base64,{_base64(encode_jpeg(pixels))}",
    }


def _people_data(reconstruction: Reconstruction, to_scene: RigidTransform) -> list[dict[str, Any]]:
    bodies, places = reconstruction.bodies, reconstruction.places
    colours = [f"#{colour.tobytes().hex()}" for colour in colours_of(reconstruction.numbers)]
    columns = {
        "number": reconstruction.numbers.tolist(),
        "world": _rounded(reconstruction.to_world.apply(places.position)),
        "position": _rounded(to_scene.apply(places.position)),
        "pelvis": _rounded(to_scene.apply(bodies.pelvis)),
        "height": _rounded(bodies.height),
        "height_std": _rounded(places.height_std),
        "distance": _rounded(np.linalg.norm(places.position, axis=1)),
        "distance_std": _rounded(places.distance_std),
        "support": [SUPPORTS[support] for support in places.support],
        "has_keypoints": reconstruction.has_keypoints.tolist(),
        "group": reconstruction.groups.tolist(),
        "colour": colours,
        "group_colour": _group_colours(reconstruction.groups, colours),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _group_colours(groups: Ints, colours: list[str]) -> list[str | None]:
    """A group wears its first member's colour. Someone alone has none."""
    _, first, group, size = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return [colours[first[index]] if size[index] > 1 else None for index in group]


def _rounded(values: Floats, decimals: int = 5) -> Any:
    return values.astype(float).round(decimals).tolist()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
