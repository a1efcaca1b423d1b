"""The plan: where everyone is, from above and from the side, with a table of heights and distances."""

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.render.canvas import MUTED, RULE, Canvas, round_step
from crowdmesh.render.panels import CROWD, draw_above, draw_locator, draw_side
from crowdmesh.render.view import draw_view
from crowdmesh.render.world import Panel, WorldScene
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction

_PAGE = (1360, 1136)
LEFT, COLUMN, RIGHT = 64, 976, 1332
ABOVE_TOP, ABOVE_SIZE = 56, (880, 660)
_SIDE_TOP, _SIDE_SIZE = 788, (RIGHT - LEFT, 290)
_TITLE_HEIGHT = 46
_LOCATOR_HEIGHT = 180
_VIEW_HEIGHTS = (170, 356)
_FIRST_ROW = ABOVE_TOP + 28
_ROW_HEIGHTS = (19, 27)


def draw_plan(reconstruction: Reconstruction) -> Pixels:
    world, page = WorldScene.of(reconstruction), Canvas.blank(*_PAGE)
    above, side = Panel.above(world, ABOVE_SIZE), Panel.side(world, _SIDE_SIZE)
    count, bottom = len(world.bodies), ABOVE_TOP + ABOVE_SIZE[1]
    if not above.holds(world.eye):
        bottom = _inset(page, draw_locator(world, above, (RIGHT - COLUMN, _LOCATOR_HEIGHT)), bottom, "With the camera")
    spare = bottom - _TITLE_HEIGHT - _FIRST_ROW - count * _ROW_HEIGHTS[1]
    if count and spare >= _VIEW_HEIGHTS[0]:
        bottom = _inset(
            page, draw_view(reconstruction, (RIGHT - COLUMN, min(spare, _VIEW_HEIGHTS[1]))), bottom, "At an angle"
        )
    listed = _table(page, reconstruction, world, bottom)
    numbered = count if count <= CROWD else listed
    origin = reconstruction.world_origin * (1, 1, 0) * reconstruction.plan_follows_world
    mount(page, above, draw_above(world, above, numbered), ABOVE_TOP, "From above", origin)
    mount(page, side, draw_side(world, side, numbered), _SIDE_TOP, "From the side", origin)

    page.text((LEFT, _PAGE[1] - 18), about_camera(reconstruction), 13, MUTED)
    shared = ", with the uncertainty of the lens that everyone shares" if reconstruction.camera.focal_log_std else ""
    page.text((RIGHT, _PAGE[1] - 18), f"Bars and ± are one standard deviation{shared}", 13, MUTED, "rm")
    return page.pixels()


def _inset(page: Canvas, pixels: Pixels, bottom: int, title: str) -> int:
    """Stand a picture on `bottom` in the right column, and return where the room above it ends."""
    top = bottom - len(pixels)
    page.text((COLUMN, top - 18), title, 19)
    page.paste(pixels, COLUMN, top)
    page.frame((COLUMN, top, RIGHT - 1, bottom - 1), RULE)
    return top - _TITLE_HEIGHT


def mount(page: Canvas, panel: Panel, pixels: Pixels, top: int, title: str, origin: Floats) -> None:
    page.paste(pixels, LEFT, top)
    page.text((LEFT, top - 18), title, 19)
    page.text((LEFT + panel.view.width, top - 16), f"metres  ·  grid {panel.grid_step:g} m", 13, MUTED, "rm")
    right, up = panel.axes[:2] @ origin * (1, -1)
    gaps = 80 if right else 40, 22
    across, down = (round_step(max(panel.grid_step, gap / panel.view.pixels_per_metre)) for gap in gaps)
    for x, metres in panel.graduations(0, across):
        page.text((LEFT + x, top + panel.view.height + 13), f"{metres + right:.0f}", 13, MUTED, "mm")
    for y, metres in panel.graduations(1, down):
        page.text((LEFT - 8, top + y), f"{metres + up:.0f}", 11 if up else 13, MUTED, "rm")


def head_column(page: Canvas, title: str) -> None:
    page.text((COLUMN, ABOVE_TOP - 18), title, 19)
    page.line([(COLUMN, ABOVE_TOP), (RIGHT, ABOVE_TOP)], RULE)


def count_of_people(count: int) -> str:
    return {0: "Nobody found", 1: "1 person"}.get(count, f"{count:,} people")


def _table(page: Canvas, scene: Reconstruction, world: WorldScene, bottom: int) -> int:
    """List as many people as fit above `bottom`, and return how many that is."""
    count, places, top = len(scene.bodies), scene.places, _FIRST_ROW
    head_column(page, count_of_people(count))
    height_x, distance_x = COLUMN + 76, COLUMN + 206
    if count:
        page.text((height_x - 30, ABOVE_TOP + 16), "height, m", 13, MUTED)
        page.text((distance_x - 30, ABOVE_TOP + 16), "distance, m", 13, MUTED)
    row = int(np.clip((bottom - top) / max(count, 1), *_ROW_HEIGHTS))
    room = (bottom - top) // row
    listed = count if count <= room else room - 1
    for i in range(listed):
        y, support = top + (i + 0.5) * row, SUPPORTS[places.support[i]]
        page.badge((COLUMN + 13, y), int(scene.numbers[i]), world.colours[i], min(row - 1, 22))
        page.text((height_x, y), f"{scene.bodies.height[i]:.2f}", 15, anchor="rm")
        page.text((height_x + 6, y), f"± {places.height_std[i]:.2f}", 13, MUTED)
        page.text((distance_x, y), f"{np.linalg.norm(places.position[i]):.1f}", 15, anchor="rm")
        page.text((distance_x + 6, y), f"± {places.distance_std[i]:.1f}", 13, MUTED)
        if not scene.has_keypoints[i]:
            page.text((RIGHT, y), "box only", 13, MUTED, "rm")
        elif scene.ground and support != "ground":
            page.text((RIGHT, y), "feet unseen" if support == "unseen" else support, 13, MUTED, "rm")
    if listed < count:
        page.text((height_x - 30, top + (listed + 0.5) * row), f"and {count - listed:,} more", 13, MUTED)
    return listed


def about_camera(scene: Reconstruction) -> str:
    camera = scene.camera
    fov = np.degrees(np.ptp(np.arctan(camera.rays(np.array([[0, camera.cy], [camera.width, camera.cy]]))[:, 0])))
    lens = f"field of view {fov:.0f}° ({'from EXIF' if camera.source == 'exif' else camera.source})"
    if scene.in_users_frame:
        lens += "  ·  x and y of your frame" if scene.plan_follows_world else "  ·  not your frame, whose z is not up"
    if scene.ground is None:
        return f"No ground: the camera is taken as level, with the lowest person at 0  ·  {lens}"
    return f"Camera {scene.ground.offset:.1f} m above the ground  ·  {lens}"
