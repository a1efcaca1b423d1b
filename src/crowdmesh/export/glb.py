"""`scene.glb`: rigged people, the ground and the photo's camera, in metres with y up.

Each mesh is bound to its skeleton as posed, in the scene's coordinates. So a reader that ignores skins still shows the
right bodies in the right places.
"""

from collections.abc import Iterator

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.export.gltf import Document
from crowdmesh.export.gltf_parts import add_cameras, add_ground, add_mesh, add_rig, add_skin, add_topology, linear
from crowdmesh.export.meshes import mesh_for, person_name, steps, y_up_from_camera, y_up_origin
from crowdmesh.export.rig import bone_frames, relative_to_parents
from crowdmesh.render import detail_for
from crowdmesh.render.palette import colours_of
from crowdmesh.render.raster import vertex_normals
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction

MOST_RIGGED = 200
"""Beyond this many, only the nearest people get bones: Blender's import takes time quadratic in the number of rigs."""

_WHITE = np.full(3, 255, np.uint8)


def encode_glb(reconstruction: Reconstruction) -> bytes:
    document = Document()
    roots = add_people(document, reconstruction)
    if reconstruction.ground:
        to_plan = reconstruction.to_plan
        places = to_plan.apply(np.vstack([reconstruction.places.position, np.zeros(3)]))
        roots.append(add_ground(document, "ground", places, y_up_from_camera(reconstruction) * to_plan.inv()))
    return encode_with_cameras(document, reconstruction, roots)


def encode_with_cameras(document: Document, reconstruction: Reconstruction, roots: list[int]) -> bytes:
    reach = float(np.linalg.norm(reconstruction.places.position, axis=1).max(initial=0))
    cameras = add_cameras(document, "photo_camera", reconstruction.camera, y_up_from_camera(reconstruction), reach)
    roots = roots + cameras
    if (origin := y_up_origin(reconstruction)).any():
        # Vertices have single precision, which at a survey's coordinates is half a metre. A node's place has double.
        roots = [document.add("nodes", name="world_origin", translation=origin.tolist(), children=roots)]
    return document.encode(roots)


def add_people(document: Document, reconstruction: Reconstruction, painted: Floats | None = None) -> list[int]:
    """Their meshes and rigs. `painted` (N, V, 3) gives each vertex its own sRGB colour."""
    bodies, places, numbers = reconstruction.bodies, reconstruction.places, reconstruction.numbers
    if not len(bodies):
        return []
    faces, skinning = add_topology(document, mesh_for(bodies))
    rigs, skins = _add_rigs(document, reconstruction)
    nodes = []
    for index, (surface, colour) in enumerate(zip(_surfaces(reconstruction), colours_of(numbers), strict=True)):
        name = person_name(number := int(numbers[index]))
        attributes = add_skin(document, *surface) | (skinning if number in skins else {})
        if painted is not None:
            attributes["COLOR_0"] = document.add_array(linear(painted[index]).astype(np.float32).clip(0, 1), "vertices")
        facts = {
            "height": float(bodies.height[index]),
            "height_std": float(places.height_std[index]),
            "distance_std": float(places.distance_std[index]),
            "support": SUPPORTS[places.support[index]],
            "group": int(reconstruction.groups[index]),
        }
        body = add_mesh(document, name, colour if painted is None else _WHITE, attributes=attributes, indices=faces)
        skin = {"skin": skins[number]} if number in skins else {}
        nodes.append(document.add("nodes", name=name, mesh=body, extras=facts, **skin))
    return nodes + rigs


def _surfaces(reconstruction: Reconstruction) -> Iterator[tuple[Floats, Floats]]:
    """Each body's vertices and normals (V, 3)."""
    bodies, to_scene = reconstruction.bodies, y_up_from_camera(reconstruction)
    for rows in steps(len(bodies)):
        vertices = to_scene.apply(bodies[rows].vertices(detail_for(len(bodies))))
        # Far from the origin, single precision would flatten the smallest faces, and leave them no normal.
        normals = vertex_normals(vertices - vertices[:, :1], mesh_for(bodies).faces)
        yield from zip(vertices, np.moveaxis(normals, 0, 2), strict=True)


def _add_rigs(document: Document, reconstruction: Reconstruction) -> tuple[list[int], dict[int, int]]:
    """For each of the nearest people, a node at their position that holds their bones; and by number, their skins."""
    positions, to_scene = reconstruction.places.position, y_up_from_camera(reconstruction)
    rigged = np.sort(np.argsort(np.linalg.norm(positions, axis=1), kind="stable")[:MOST_RIGGED])
    bones, positions = bone_frames(reconstruction.bodies[rigged], to_scene), to_scene.apply(positions[rigged])
    local, binds = relative_to_parents(bones, positions), bones.inv().as_matrix()
    shifts, turns = local.translation, local.rotation.as_quat(canonical=True)
    rigs, skins = [], {}
    for row, person in enumerate(reconstruction.numbers[rigged].tolist()):
        rig, skins[person] = add_rig(
            document, person_name(person), shifts[row], turns[row], binds[row], translation=positions[row].tolist()
        )
        rigs.append(rig)
    return rigs, skins
