"""The bodies on a gridded ground, from a viewpoint of our choosing."""

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, Pixels, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.render.canvas import MUTED, Canvas, round_step
from crowdmesh.render.crowd import EMPTY_SCENE, moved
from crowdmesh.render.floor import coloured, footprint, grid_lines, see_floor, shadows
from crowdmesh.render.palette import colours_of
from crowdmesh.render.shading import draw_bodies
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Bodies

_SUN = unit(np.array([-0.55, -0.35, 1.0]))
_FLOOR_TINT = np.array([0.78, 0.68, 0.5], np.float32)  # What a unit of darkness takes from red, green and blue.
_FOV_DEGREES = 32
_LOWEST_POLE_METRES = 0.15
_FILL = 0.86


def draw_view(
    reconstruction: Reconstruction,
    size: tuple[int, int] = (1280, 720),
    turn_degrees: float = 32,
    pitch_degrees: float = 22,
) -> Pixels:
    """The scene from above and from the right of where the photo was taken. A negative turn looks from the left."""
    world_from_camera = reconstruction.to_ground
    bodies = moved(reconstruction.bodies, world_from_camera)
    points = bodies.outline().reshape(-1, 3) if len(bodies) else EMPTY_SCENE
    points = np.concatenate([points, points * (1, 1, 0)])
    camera = Camera.from_fov(*size, _FOV_DEGREES)
    world_from_eye = _framing(points, camera, np.radians(turn_degrees), np.radians(pitch_degrees))
    eye_from_world = world_from_eye.inv()
    bodies = moved(bodies, eye_from_world)

    pixels, step = paint_floor(bodies, camera, world_from_eye)
    canvas, colours = Canvas.of(pixels), colours_of(reconstruction.numbers)
    positions = world_from_camera.apply(reconstruction.places.position)
    for position in positions[positions[:, 2] > _LOWEST_POLE_METRES]:
        canvas.line(camera.project(eye_from_world.apply(np.stack([position, position * (1, 1, 0)]))), MUTED, 1, 0.6)
    caption = f"grid {step:g} m" if reconstruction.ground else f"grid {step:g} m at the lowest person: no ground"
    canvas.text((10, size[1] - 14), caption, 13, MUTED)
    return draw_bodies(canvas.pixels(), bodies, colours, camera)


def paint_floor(bodies: Bodies, camera: Camera, world_from_camera: RigidTransform) -> tuple[Pixels, float]:
    """A pale ground that fades away from the bodies and bears their shadows; and the metres between its grid lines."""
    floor = see_floor(camera, world_from_camera)
    places = world_from_camera.apply(bodies.pelvis)[:, :2] if len(bodies) else EMPTY_SCENE[:, :2]
    east, north = ((places.min(axis=0) + places.max(axis=0)) / 2).tolist()
    reach_east, reach_north = (0.9 * np.ptp(places, axis=0) + 0.25 * np.ptp(places, axis=0).max() + 4).tolist()
    step = round_step(max(1, max(reach_east, reach_north) / 40))
    distance_squared = ((floor.x - east) / reach_east) ** 2 + ((floor.y - north) / reach_north) ** 2
    near = np.exp(-(np.minimum(distance_squared, 5) ** 1.5))
    x, y = floor.x / step, floor.y / step
    lines = np.maximum(*(grid_lines(value, blur, 1.3 * blur) for value, blur in ((x, footprint(x)), (y, footprint(y)))))
    darkness = near * (0.095 + 0.17 * lines) + 0.42 * shadows(bodies, floor, _SUN, softness=1.6)
    table = 255 - np.arange(256)[:, None] * _FLOOR_TINT
    return coloured(darkness * 255, table), step


def _framing(points: Floats, camera: Camera, turn: float, pitch: float) -> RigidTransform:
    """The world_from_camera with the given bearing from which `points` (P, 3) just fill the picture."""
    rotation = Rotation.from_euler("z", turn) * Ground(up_from_tilt(pitch, 0.0), 0.0).world_from_camera.rotation
    seen = rotation.apply(points, inverse=True)
    slopes = _FILL * np.array([camera.cx / camera.fx, camera.cy / camera.fy])
    # The planes that touch the points along each pair of opposite edges of the picture meet at the eye.
    high, low = (seen[:, :2] - slopes * seen[:, 2:]).max(axis=0), (seen[:, :2] + slopes * seen[:, 2:]).min(axis=0)
    eye = rotation.apply(np.append((high + low) / 2, ((low - high) / (2 * slopes)).min()))
    return RigidTransform.from_components(eye, rotation)
