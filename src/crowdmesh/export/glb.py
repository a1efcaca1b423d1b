"""`scene.glb`: rigged people, the ground and the photo's camera, in metres with y up.

Each mesh is bound to its skeleton as posed, in the scene's coordinates. So a reader that ignores skins still shows the
right bodies in the right places.
"""

import math
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats
from crowdmesh.body.model import Mesh
from crowdmesh.body.skeleton import JOINTS, PARENTS
from crowdmesh.export.gltf import Document
from crowdmesh.export.lens import CAMERA_FROM_GL, blender_settings, is_centred, nearest_centred
from crowdmesh.export.meshes import mesh_for, person_name, posed_vertices, steps, y_up_from_camera, y_up_origin
from crowdmesh.export.rig import bone_frames
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.palette import colours_of
from crowdmesh.render.raster import vertex_normals
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction

MOST_RIGGED = 200
"""Beyond this many, only the nearest people get bones: Blender's import takes time quadratic in the number of rigs."""

_GROUND_COLOUR = np.array([222, 224, 228])
_GROUND_MARGIN = 3.0
_CHILDREN = [[child for child, parent in enumerate(PARENTS) if parent == joint] for joint in range(len(JOINTS))]


def encode_glb(reconstruction: Reconstruction) -> bytes:
    document, to_scene = Document(), y_up_from_camera(reconstruction)
    positions = to_scene.apply(reconstruction.places.position)
    roots = _add_people(document, reconstruction, positions) if len(positions) else []
    if reconstruction.ground:
        roots.append(_add_ground(document, reconstruction, to_scene))
    far = 1000 + 2 * float(np.linalg.norm(reconstruction.places.position, axis=1).max(initial=0))
    roots += _add_cameras(document, reconstruction.camera, to_scene, far)
    if (origin := y_up_origin(reconstruction)).any():
        # Vertices have single precision, which at a survey's coordinates is half a metre. A node's place has double.
        roots = [document.add("nodes", name="world_origin", translation=origin.tolist(), children=roots)]
    return document.encode(roots)


def _add_people(document: Document, reconstruction: Reconstruction, positions: Floats) -> list[int]:
    bodies, places, to_scene = reconstruction.bodies, reconstruction.places, y_up_from_camera(reconstruction)
    mesh, vertices = mesh_for(bodies), posed_vertices(bodies, to_scene)
    normals = np.concatenate([vertex_normals(vertices[rows], mesh.faces) for rows in steps(len(bodies))], axis=1)
    faces = document.add_array(mesh.faces.astype(np.uint16).ravel(), "indices")
    skinning = _add_skin_weights(document, mesh)
    rigged = np.sort(np.argsort(np.linalg.norm(places.position, axis=1), kind="stable")[:MOST_RIGGED])
    numbers = reconstruction.numbers
    rigs, skins = _add_rigs(
        document, numbers[rigged].tolist(), bone_frames(bodies[rigged], to_scene), positions[rigged]
    )
    nodes = []
    for index, (number, colour) in enumerate(zip(numbers.tolist(), colours_of(numbers), strict=True)):
        name = person_name(number)
        attributes = {
            "POSITION": document.add_positions(vertices[index]),
            "NORMAL": document.add_array(normals[:, index].T, "vertices"),
            **(skinning if number in skins else {}),
        }
        facts = {
            "height": float(bodies.height[index]),
            "height_std": float(places.height_std[index]),
            "distance_std": float(places.distance_std[index]),
            "support": SUPPORTS[places.support[index]],
            "group": int(reconstruction.groups[index]),
        }
        body = _add_mesh(document, name, colour, attributes=attributes, indices=faces)
        skin = {"skin": skins[number]} if number in skins else {}
        nodes.append(document.add("nodes", name=name, mesh=body, extras=facts, **skin))
    return nodes + rigs


def _add_skin_weights(document: Document, mesh: Mesh) -> dict[str, int]:
    joints = np.argsort(-mesh.weights, axis=1)[:, :4]
    weights = np.take_along_axis(mesh.weights, joints, axis=1)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return {
        "JOINTS_0": document.add_array((joints * (weights > 0)).astype(np.uint8), "vertices"),
        "WEIGHTS_0": document.add_array(weights, "vertices"),
    }


def _add_rigs(
    document: Document, people: list[int], bones: RigidTransform, positions: Floats
) -> tuple[list[int], dict[int, int]]:
    """For each person, a node at their position that holds their bones, and a skin."""
    parents = bones.as_matrix()[:, PARENTS]
    parents[:, 0] = RigidTransform.from_translation(positions).as_matrix()
    local = RigidTransform(parents).inv() * bones
    shifts, turns = local.translation.round(6).tolist(), local.rotation.as_quat(canonical=True).round(7).tolist()
    column_major = bones.inv().as_matrix().mT.astype(np.float32)
    rigs, skins = [], {}
    for row, person in enumerate(people):
        name, pelvis = f"{person_name(person)}_rig", document.count("nodes")
        joints = []
        for joint, children, shift, turn in zip(JOINTS, _CHILDREN, shifts[row], turns[row], strict=True):
            below = {"children": [pelvis + child for child in children]} if children else {}
            joints.append(document.add("nodes", name=joint, translation=shift, rotation=turn, **below))
        rigs.append(document.add("nodes", name=name, translation=positions[row].tolist(), children=[pelvis]))
        matrices = document.add_array(column_major[row], "matrices")
        skins[person] = document.add("skins", name=name, joints=joints, inverseBindMatrices=matrices)
    return rigs, skins


def _add_ground(document: Document, reconstruction: Reconstruction, to_scene: RigidTransform) -> int:
    """A rectangle under everyone and the camera."""
    to_plan = reconstruction.to_plan
    places = to_plan.apply(np.vstack([reconstruction.places.position, np.zeros(3)]))
    left, near, _ = np.floor(places.min(axis=0).round(6) - _GROUND_MARGIN)
    right, far, _ = np.ceil(places.max(axis=0).round(6) + _GROUND_MARGIN)
    corners = np.array([(left, far, 0), (left, near, 0), (right, near, 0), (right, far, 0)])
    attributes = {"POSITION": document.add_positions((to_scene * to_plan.inv()).apply(corners).round(6))}
    faces = document.add_array(np.array([0, 1, 2, 0, 2, 3], np.uint16), "indices")
    mesh = _add_mesh(document, "ground", _GROUND_COLOUR, attributes=attributes, indices=faces)
    return document.add("nodes", name="ground", mesh=mesh)


def _add_mesh(document: Document, name: str, srgb: Any, **primitive: Any) -> int:
    shade = srgb / 255
    linear = np.where(shade <= 0.04045, shade / 12.92, ((shade + 0.055) / 1.055) ** 2.4)
    surface = {"baseColorFactor": [*linear.round(5).tolist(), 1], "metallicFactor": 0, "roughnessFactor": 0.65}
    material = document.add("materials", name=name, pbrMetallicRoughness=surface)
    return document.add("meshes", name=name, primitives=[{**primitive, "material": material}])


def _add_cameras(document: Document, camera: Camera, to_scene: RigidTransform, far: float) -> list[int]:
    """glTF has no principal point. So an off-centre lens gets its nearest likeness, and a second camera to shift."""

    def add(name: str, turn: Floats, lens: Camera) -> int:
        view = {"yfov": 2 * math.atan(lens.height / 2 / lens.fy), "aspectRatio": float(lens.width / lens.height)}
        return document.add(
            "nodes",
            name=name,
            camera=document.add(
                "cameras", name=name, type="perspective", perspective=view | {"znear": 0.05, "zfar": far}
            ),
            translation=to_scene.translation.tolist(),
            rotation=(to_scene.rotation * Rotation.from_matrix(turn @ CAMERA_FROM_GL)).as_quat(canonical=True).tolist(),
            extras=blender_settings(lens),
        )

    if is_centred(camera):
        return [add("photo_camera", np.eye(3), camera)]
    turn, focal_px = nearest_centred(camera)
    likeness = Camera.centred(camera.width, camera.height, focal_px)
    return [add("photo_camera", turn, likeness), add("photo_camera_exact", np.eye(3), camera)]
