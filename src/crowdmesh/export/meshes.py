"""The posed meshes: in the y-up frame of 3D tools, and as OBJ and NPZ."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.model import Mesh, mannequin
from crowdmesh.render import detail_for
from crowdmesh.render.palette import colours_of
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.schema import JOINT_NAMES
from crowdmesh.scene.storage import named_joints

Y_UP_FROM_Z_UP = RigidTransform.from_rotation(Rotation.from_euler("x", -90, degrees=True))
_PEOPLE_PER_STEP = 128


def y_up_from_camera(reconstruction: Reconstruction) -> RigidTransform:
    """To the world frame in glTF's axes, where its z is y, and measured from `y_up_origin`."""
    return Y_UP_FROM_Z_UP * RigidTransform.from_translation(-reconstruction.world_origin) * reconstruction.to_world


def y_up_origin(reconstruction: Reconstruction) -> Floats:
    origin: Floats = Y_UP_FROM_Z_UP.apply(reconstruction.world_origin).round() + 0.0
    return origin


def person_name(number: int) -> str:
    return f"person_{number}"


def mesh_for(bodies: Bodies) -> Mesh:
    return mannequin().mesh(detail_for(len(bodies)))


def posed_vertices(bodies: Bodies, frame_from_camera: RigidTransform) -> Floats:
    """(N, V, 3) of `mesh_for(bodies)` in single precision, skinned a few at a time to spare memory."""
    vertices = np.empty((len(bodies), len(mesh_for(bodies).template), 3), np.float32)
    for rows in steps(len(bodies)):
        vertices[rows] = frame_from_camera.apply(bodies[rows].vertices(detail_for(len(bodies))))
    return vertices


def steps(count: int, size: int = _PEOPLE_PER_STEP) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def encode_obj(reconstruction: Reconstruction) -> bytes:
    """An object for each person, in metres with y up, in their colour."""
    bodies = reconstruction.bodies
    vertices, faces = posed_vertices(bodies, y_up_from_camera(reconstruction)), mesh_for(bodies).faces
    parts, origin = [b"# crowdmesh: metres, y up\n"], y_up_origin(reconstruction)
    for index, (points, colour) in enumerate(zip(vertices, colours_of(reconstruction.numbers) / 255, strict=True)):
        parts += [
            f"o {person_name(reconstruction.numbers[index])}\ns 1\n".encode(),
            text_lines(b"v %.4f %.4f %.4f " + text_lines(b"%.3f %.3f %.3f\n", colour[None]), points + origin),
            text_lines(b"f %d %d %d\n", faces + 1 + index * len(points)),
        ]
    return b"".join(parts)


def encode_npz(reconstruction: Reconstruction) -> bytes:
    """The arrays of `scene.json`, and the meshes, in the camera frame. None needs pickle."""
    bodies, places, camera = reconstruction.bodies, reconstruction.places, reconstruction.camera
    arrays: dict[str, Any] = {
        "vertices": posed_vertices(bodies, RigidTransform.identity()),
        "faces": mesh_for(bodies).faces.astype(np.int32),
        "joints": named_joints(bodies),
        "joint_names": np.array(JOINT_NAMES),
        "pose": bodies.pose,
        "shape": bodies.shape,
        "height": bodies.height,
        "position": places.position,
        "distance_std": places.distance_std,
        "height_std": places.height_std,
        "support": np.array(SUPPORTS)[places.support],
        "box": reconstruction.boxes,
        "score": reconstruction.scores,
        "group": reconstruction.groups,
        "has_keypoints": reconstruction.has_keypoints,
        "number": reconstruction.numbers,
        "id": np.array(reconstruction.ids),
        "own_std": places.own_std,
        "shared_error": places.shared_error,
        "colour": colours_of(reconstruction.numbers),
        "camera_matrix": np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]),
        "dist": np.array(camera.dist),
        "fisheye": np.array(camera.fisheye),
        "image_size": np.array([camera.width, camera.height]),
        "world_from_camera": reconstruction.world_from_camera,
    }
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def text_lines(template: bytes, rows: Floats | Ints) -> bytes:
    """`template` filled in once for each row."""
    return (template * len(rows)) % tuple(rows.ravel().tolist())
