"""Run by Blender: play scene.glb of the working folder at 25 fps, and write what it shows to report.json."""

import json
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

setattr(np, "bool", bool)  # noqa: B010 - Blender 3.4's importer uses this name, which NumPy 1.24 lacks.
bpy.ops.wm.read_factory_settings(use_empty=True)
scene, objects = bpy.context.scene, bpy.data.objects
scene.render.fps = 25
bpy.ops.import_scene.gltf(filepath="scene.glb")
origins = [list(objects[f"shot_{shot}"].location) for shot in range(2)]
objects["shot_1"].location = 0, 0, 0


def vertices(body):
    body = body.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return [list(body.matrix_world @ vertex.co) for vertex in list(body.data.vertices)[::50]]


def pixels(camera, points):
    size = scene.render.resolution_x, scene.render.resolution_y
    shares = [world_to_camera_view(scene, camera, Vector(point)) for point in points]
    return [(x * size[0], (1 - y) * size[1]) for x, y, _ in shares]


frames, asked = {}, json.loads(Path("asked.json").read_text())
exec(asked["manual"], {})
for frame in asked["frames"]:
    scene.frame_set(frame)
    frames[frame] = {
        "camera": scene.camera.name,
        "joints": {
            rig.name: {bone.name: list(rig.matrix_world @ bone.head) for bone in rig.pose.bones}
            for rig in objects
            if rig.type == "ARMATURE"
        },
        "vertices": {body.name: vertices(body) for body in objects if body.type == "MESH"},
        "pixels": pixels(scene.camera, asked["points"]),
    }
Path("report.json").write_text(json.dumps({"origins": origins, "last": scene.frame_end, "frames": frames}))
