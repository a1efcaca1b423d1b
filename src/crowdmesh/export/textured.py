"""`scene_textured.glb`: bodies in the photo's colours, and the photo behind them, filling its camera's view."""

import numpy as np

from crowdmesh.arrays import Floats, Pixels, unit
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.export.glb import add_people, encode_with_cameras
from crowdmesh.export.gltf import Document
from crowdmesh.export.lens import pixel_grid
from crowdmesh.export.meshes import y_up_from_camera
from crowdmesh.export.pictures import encode_jpeg
from crowdmesh.render import detail_for
from crowdmesh.render.clothing import colours_from_photo
from crowdmesh.render.palette import colours_of
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Observations

_GRID = 49
"""Vertices along each side of the photo. Moving them undoes the lens's distortion."""
_BEHIND_METRES = 3.0
_UNLIT = "KHR_materials_unlit"
_CLAMP_TO_EDGE = 33071


def encode_textured_glb(reconstruction: Reconstruction, pixels: Pixels, seen: Observations | None = None) -> bytes:
    """It has no ground, which would hide the photo's own. `seen` tells which parts are behind an object."""
    document, bodies = Document(), reconstruction.bodies
    visible, otherwise = _visible(len(bodies), seen), colours_of(reconstruction.numbers)
    painted = colours_from_photo(pixels, reconstruction.camera, bodies, detail_for(len(bodies)), visible, otherwise)
    roots = [*add_people(document, reconstruction, painted), _add_photo(document, reconstruction, pixels)]
    return encode_with_cameras(document, reconstruction, roots)


def _visible(count: int, seen: Observations | None) -> Floats:
    if seen is None:
        return np.ones((count, len(KEYPOINTS)))
    return np.where(seen.evidence.given[:, None], seen.evidence.visibility[:, : len(KEYPOINTS), 0], seen.confidence > 0)


def _add_photo(document: Document, reconstruction: Reconstruction, pixels: Pixels) -> int:
    camera, pelvis = reconstruction.camera, reconstruction.bodies.pelvis
    grid = pixel_grid(camera, _GRID)
    if camera.fisheye:  # A plane would be vast at its rim, so it gets a dome.
        points = unit(camera.rays(grid)) * (np.linalg.norm(pelvis, axis=1).max(initial=0) + _BEHIND_METRES)
    else:
        points = camera.rays(grid) * (pelvis[:, 2].max(initial=0) + _BEHIND_METRES)
    cells = np.arange(_GRID**2).reshape(_GRID, _GRID)[:-1, :-1].reshape(-1, 1)
    faces = (cells + np.array([0, _GRID, 1, 1, _GRID, _GRID + 1])).astype(np.uint16)
    attributes = {
        "POSITION": document.add_bounded(y_up_from_camera(reconstruction).apply(points), "vertices"),
        "TEXCOORD_0": document.add_array((grid / (camera.width, camera.height)).astype(np.float32), "vertices"),
    }
    image = document.add(
        "images", name="photo", mimeType="image/jpeg", bufferView=document.add_bytes(encode_jpeg(pixels))
    )
    sampler = document.add("samplers", wrapS=_CLAMP_TO_EDGE, wrapT=_CLAMP_TO_EDGE)
    surface = {
        "baseColorTexture": {"index": document.add("textures", source=image, sampler=sampler)},
        "metallicFactor": 0,
    }
    document.use_extension(_UNLIT)
    material = document.add("materials", name="photo", pbrMetallicRoughness=surface, extensions={_UNLIT: {}})
    primitive = {
        "attributes": attributes,
        "indices": document.add_array(faces.ravel(), "indices"),
        "material": material,
    }
    return document.add("nodes", name="photo", mesh=document.add("meshes", name="photo", primitives=[primitive]))
