"""What the GLB of a photo and that of a video share: meshes, rigs, the ground and cameras."""

import math
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.body.model import Mesh
from crowdmesh.body.skeleton import JOINTS, PARENTS
from crowdmesh.export.gltf import Document
from crowdmesh.export.lens import CAMERA_FROM_GL, blender_settings, is_centred, nearest_centred
from crowdmesh.geometry.camera import Camera

_GROUND_COLOUR = np.array([222, 224, 228], np.uint8)
_GROUND_MARGIN = 3.0
_CHILDREN = [[child for child, parent in enumerate(PARENTS) if parent == joint] for joint in range(len(JOINTS))]


def linear(srgb: Floats | Pixels) -> Floats:
    """Colours from 0 to 255, as glTF's linear ones from 0 to 1."""
    shade = srgb / 255
    return np.where(shade <= 0.04045, shade / 12.92, ((shade + 0.055) / 1.055) ** 2.4)


def add_mesh(document: Document, name: str, srgb: Pixels, **primitive: Any) -> int:
    surface = {"baseColorFactor": [*linear(srgb).round(5).tolist(), 1], "metallicFactor": 0, "roughnessFactor": 0.65}
    material = document.add("materials", name=name, pbrMetallicRoughness=surface)
    return document.add("meshes", name=name, primitives=[{**primitive, "material": material}])


def add_skin(document: Document, vertices: Floats, normals: Floats) -> dict[str, int]:
    """The attributes of one body's vertices (V, 3)."""
    return {"POSITION": document.add_bounded(vertices, "vertices"), "NORMAL": document.add_array(normals, "vertices")}


def add_topology(document: Document, mesh: Mesh) -> tuple[int, dict[str, int]]:
    """What all bodies share: their faces, and the attributes that tie vertices to bones."""
    joints = np.argsort(-mesh.weights, axis=1)[:, :4]
    weights = np.take_along_axis(mesh.weights, joints, axis=1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return document.add_array(mesh.faces.astype(np.uint16).ravel(), "indices"), {
        "JOINTS_0": document.add_array((joints * (weights > 0)).astype(np.uint8), "vertices"),
        "WEIGHTS_0": document.add_array(weights, "vertices"),
    }


def add_rig(
    document: Document, name: str, shifts: Floats, turns: Floats, inverse_binds: Floats, **node: Any
) -> tuple[int, int]:
    """The 24 bones, from their places and quaternions relative to their parents. Returns the next node, which holds
    them, and their skin."""
    pelvis, joints = document.count("nodes"), []
    for joint, children, shift, turn in zip(
        JOINTS, _CHILDREN, shifts.round(6).tolist(), turns.round(7).tolist(), strict=True
    ):
        below = {"children": [pelvis + child for child in children]} if children else {}
        joints.append(document.add("nodes", name=joint, translation=shift, rotation=turn, **below))
    matrices = document.add_array(inverse_binds.mT.astype(np.float32))
    return (
        document.add("nodes", name=f"{name}_rig", children=[pelvis], **node),
        document.add("skins", name=f"{name}_rig", joints=joints, inverseBindMatrices=matrices),
    )


def add_ground(document: Document, name: str, places: Floats, scene_from_plan: RigidTransform, **node: Any) -> int:
    """A rectangle under `places` (N, 3) of the plan's frame."""
    left, near, _ = np.floor(places.min(axis=0).round(6) - _GROUND_MARGIN)
    right, far, _ = np.ceil(places.max(axis=0).round(6) + _GROUND_MARGIN)
    corners = np.array([(left, far, 0), (left, near, 0), (right, near, 0), (right, far, 0)])
    attributes = {"POSITION": document.add_bounded(scene_from_plan.apply(corners).round(6), "vertices")}
    faces = document.add_array(np.array([0, 1, 2, 0, 2, 3], np.uint16), "indices")
    mesh = add_mesh(document, name, _GROUND_COLOUR, attributes=attributes, indices=faces)
    return document.add("nodes", name=name, mesh=mesh, **node)


def add_cameras(
    document: Document, name: str, camera: Camera, to_parent: RigidTransform, reach: float, **extras: float
) -> list[int]:
    """glTF has no principal point. So an off-centre lens gets its nearest likeness, and a second camera to shift.

    `reach` is the distance of the furthest person.
    """

    def add(name: str, turn: Floats, lens: Camera) -> int:
        view = {"yfov": 2 * math.atan(lens.height / 2 / lens.fy), "aspectRatio": float(lens.width / lens.height)}
        view |= {"znear": 0.05, "zfar": 1000 + 2 * reach}
        rotation = to_parent.rotation * Rotation.from_matrix(turn @ CAMERA_FROM_GL)
        return document.add(
            "nodes",
            name=name,
            camera=document.add("cameras", name=name, type="perspective", perspective=view),
            translation=to_parent.translation.tolist(),
            rotation=rotation.as_quat(canonical=True).tolist(),
            extras=blender_settings(lens) | extras,
        )

    if is_centred(camera):
        return [add(name, np.eye(3), camera)]
    turn, focal_px = nearest_centred(camera)
    likeness = Camera.centred(camera.width, camera.height, focal_px)
    return [add(name, turn, likeness), add(f"{name}_exact", np.eye(3), camera)]
