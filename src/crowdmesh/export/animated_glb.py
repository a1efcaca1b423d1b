"""A video's `scene.glb`: rigged people and the camera, in one animation, in metres with y up."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, unit
from crowdmesh.body.model import Detail, mannequin
from crowdmesh.body.skeleton import JOINTS, PARENTS
from crowdmesh.export.animation import Animation, animations, local_from_world, without_flips
from crowdmesh.export.gltf import Document
from crowdmesh.export.gltf_parts import add_cameras, add_ground, add_mesh, add_rig, add_skin, add_topology
from crowdmesh.export.keyframes import Timeline
from crowdmesh.export.meshes import Y_UP_FROM_Z_UP, person_name, y_up_origin
from crowdmesh.export.rig import bone_frames, relative_to_parents, rest_turns
from crowdmesh.files import replacing
from crowdmesh.render import detail_for
from crowdmesh.render.palette import colours_of
from crowdmesh.render.raster import vertex_normals
from crowdmesh.scene.video import Shot, VideoReconstruction
from crowdmesh.threads import single_threaded_blas

_Y_UP = Y_UP_FROM_Z_UP.rotation
_METRES_TOLERANCE = 5e-4
_JOINT_TOLERANCE, _CAMERA_TOLERANCE = 1e-3, 2e-5
"""Of a quaternion's components: twice these in radians."""
_HIDDEN = {"scale": [0, 0, 0]}


@single_threaded_blas()
def write_animated_glb(video: VideoReconstruction, path: Path) -> None:
    with replacing(path) as partial, TemporaryFile(dir=path.parent) as buffer, partial.open("wb") as file:
        document = Document(buffer)
        timeline, detail = Timeline(document, video.times), detail_for(len(video.tracks))
        topology = add_topology(document, mannequin().mesh(detail)) if video.tracks else (0, {})
        corners: defaultdict[int, list[Floats]] = defaultdict(list)
        roots, rigs = [], defaultdict(list)
        for animation in animations(video, _Y_UP, path.parent):
            body, rig = _add_person(document, timeline, animation, detail, topology)
            shot = animation.track.shot
            on_plan = _scene_from_plan(video.shots[shot]).inv().apply(animation.pelvis)
            roots.append(body)
            rigs[shot].append(rig)
            corners[shot] += [on_plan.min(axis=0), on_plan.max(axis=0)]
        for index, each in enumerate(video.shots):
            children = rigs[index] + _add_setting(document, timeline, video, index, corners[index])
            origin = y_up_origin(each.view).tolist()
            roots.append(document.add("nodes", name=f"shot_{index}", translation=origin, children=children))
        timeline.finish("motion")
        document.write(roots, file)


def _add_person(
    document: Document, timeline: Timeline, animation: Animation, detail: Detail, topology: tuple[int, dict[str, int]]
) -> tuple[int, int]:
    """Their mesh's node, and their rig's. The mesh is bound in the rest pose, and the bones hold the first frame."""
    track, rest = animation.track, animation.at_rest()
    name, frames = person_name(track.id), (track.first_frame, track.last_frame + 1)
    bones = bone_frames(rest, RigidTransform.identity())
    shifts = relative_to_parents(bones, np.zeros((1, 3))).translation[0]
    path = animation.pelvis + Rotation.from_quat(animation.turns[:, 0]).apply(shifts[0])
    shifts[0], to_bones = path[0], _bone_turn_maps()
    first = unit(np.einsum("jq,jqr->jr", animation.turns[0], to_bones))
    hidden = _HIDDEN if track.first_frame else {}
    rig, skin = add_rig(document, name, shifts, first, bones.inv().as_matrix()[0], **hidden)

    animate, pelvis = timeline.animator(*frames), rig - len(JOINTS)
    timeline.show(rig, *frames)
    animate(pelvis, "translation", path, _METRES_TOLERANCE)
    for joint, to_bone in enumerate(to_bones):
        animate(pelvis + joint, "rotation", animation.turns[:, joint] @ to_bone, _JOINT_TOLERANCE)

    (faces, skinning), vertices = topology, rest.vertices(detail)
    attributes = add_skin(document, vertices[0], vertex_normals(vertices, mannequin().mesh(detail).faces)[:, 0].T)
    mesh = add_mesh(
        document, name, colours_of(np.array([track.id]))[0], attributes=attributes | skinning, indices=faces
    )
    facts = {"height": track.height, "height_std": track.height_std, "group": track.group} | _span(timeline, *frames)
    return document.add("nodes", name=name, mesh=mesh, skin=skin, extras=facts), rig


@cache
def _bone_turn_maps() -> Floats:
    """(24, 4, 4): a joint's quaternion times this is its bone's, relative to the parent bone."""
    own = rest_turns()
    parents = np.concatenate([np.eye(3)[None], own[list(PARENTS[1:])]])
    before, after = Rotation.from_matrix(parents[:, None]).inv(), Rotation.from_matrix(own[:, None])
    maps: Floats = (before * Rotation.from_quat(np.eye(4)[None]) * after).as_quat()
    return maps


def _add_setting(
    document: Document, timeline: Timeline, video: VideoReconstruction, index: int, corners: list[Floats]
) -> list[int]:
    """A shot's camera, and its ground under the camera and `corners` of the plan."""
    shot, name = video.shots[index], f"shot_{index}"
    poses = local_from_world(shot, _Y_UP).as_matrix() @ video.world_from_camera[shot.start : shot.stop]
    path, turns = poses[:, :3, 3], without_flips(Rotation.from_matrix(poses[:, :3, :3]).as_quat())
    places = np.vstack([_scene_from_plan(shot).inv().apply(path), *corners])
    reach, span = float(np.linalg.norm(np.ptp(places, axis=0))), _span(timeline, shot.start, shot.stop)
    cameras = add_cameras(document, f"{name}_camera", shot.camera, RigidTransform.identity(), reach, **span)
    pose = {"translation": path[0].tolist(), "rotation": turns[0].tolist()}
    holder = document.add("nodes", name=f"{name}_camera_rig", children=cameras, **pose)
    animate = timeline.animator(shot.start, shot.stop)
    animate(holder, "translation", path, _METRES_TOLERANCE)
    animate(holder, "rotation", turns, _CAMERA_TOLERANCE)
    if not shot.calibration.ground:
        return [holder]
    ground = add_ground(document, f"{name}_ground", places, _scene_from_plan(shot), **(_HIDDEN if index else {}))
    timeline.show(ground, shot.start, shot.stop)
    return [holder, ground]


def _scene_from_plan(shot: Shot) -> RigidTransform:
    return local_from_world(shot, _Y_UP) * shot.plan_from_world.inv()


def _span(timeline: Timeline, start: int, stop: int) -> dict[str, float]:
    return {"first_second": float(timeline.times[start]), "last_second": float(timeline.times[stop - 1])}
