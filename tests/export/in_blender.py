"""Run by Blender: import scene.glb from the working folder, and write what Blender makes of it to report.json."""

import json
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Quaternion, Vector

setattr(np, "bool", bool)  # noqa: B010 - Blender 3.4's importer uses this name, which NumPy 1.24 lacks.
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.import_scene.gltf(filepath="scene.glb")
scene, objects = bpy.context.scene, bpy.data.objects


def vertices(name):
    body = objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
    return [list(body.matrix_world @ vertex.co) for vertex in body.data.vertices]


def pixels(camera, points):
    for name in ("resolution_x", "resolution_y", "pixel_aspect_x", "pixel_aspect_y"):
        setattr(scene.render, name, camera[name])
    camera.data.shift_x, camera.data.shift_y = camera["shift_x"], camera["shift_y"]
    shares = [world_to_camera_view(scene, camera, Vector(point)) for point in points]
    return [(x * camera["resolution_x"], (1 - y) * camera["resolution_y"]) for x, y, _ in shares]


bodies = [vertices(f"person_{index}") for index in range(len(bpy.data.armatures))]
points = [point for body in bodies for point in body[::100]]
report = {
    "bodies": bodies,
    "points": points,
    "pixels": {camera.name: pixels(camera, points) for camera in objects if camera.type == "CAMERA"},
    "origin": list(objects["person_0_rig"].location),
    "bones": [bone.name for bone in objects["person_0_rig"].pose.bones],
}
objects["person_0_rig"].pose.bones["left_hip"].rotation_quaternion = Quaternion((1, 0, 0), np.pi / 2)
Path("report.json").write_text(json.dumps(report | {"kicking": vertices("person_0")}))
