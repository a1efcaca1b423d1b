"""The scale drawings of the plan: from above, from the side, and a small map of the whole."""

import cv2
import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, Pixels, unit
from crowdmesh.render.canvas import INK, MUTED, PAPER, RULE, WHITE, Canvas, place_badges
from crowdmesh.render.crowd import CUBE, moved
from crowdmesh.render.shading import draw_bodies
from crowdmesh.render.world import ABOVE, SIDE, Panel, WorldScene
from crowdmesh.scene.reconstruction import SUPPORTS

_GRID = (150, 160, 180)
_EARTH = (226, 222, 214)
CROWD = 100
"""More people than this get lighter marks, and only a few are numbered."""
_FEW = 12
_SMALL_PANEL_PX = 300
_DOTS_BELOW_PIXELS_PER_METRE = 22


def draw_above(world: WorldScene, panel: Panel, numbered: int) -> Pixels:
    canvas = backdrop(world, panel)
    centres, scale = panel.at(world.position), panel.view.pixels_per_metre
    radius = max(0.36 * scale, 2.5 if len(centres) > CROWD else 5)
    _error_bars(canvas, world, panel)
    for centre, colour in zip(centres, world.colours, strict=True):
        canvas.disc(centre, radius, colour, 0.22 if scale > _DOTS_BELOW_PIXELS_PER_METRE else 1)
    draw_camera(canvas, world, panel)
    angles = np.radians([-20, 200, 20, 160, -55, 235, 55, 125, -90, 90])
    ring = (radius + _badge_px(world) * np.array([0.7, 0.5])) * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    choices = centres[:numbered, None] + np.concatenate([ring, 1.5 * ring])
    return _with_bodies(canvas, world, panel, choices, centres[:numbered])


def draw_side(world: WorldScene, panel: Panel, numbered: int) -> Pixels:
    canvas = backdrop(world, panel)
    scale, level = panel.view.pixels_per_metre, panel.view.cy
    soles = panel.at(world.outline)[..., 1].max(axis=1, initial=-np.inf)
    for (x, y), sole, support, colour in zip(
        panel.at(world.position), soles, world.support, world.colours, strict=True
    ):
        if SUPPORTS[support] == "raised" and world.has_ground:
            canvas.box((x - 0.25 * scale, min(y, level), x + 0.25 * scale, max(y, level)), _EARTH, 0.75)
            canvas.line([(x - 0.25 * scale, y), (x + 0.25 * scale, y)], MUTED, 2)
        elif SUPPORTS[support] == "airborne" and world.has_ground:
            for dot in np.linspace(sole, level, int(min(abs(level - sole), panel.view.height) / 6) + 1):
                canvas.disc((x, dot), 1.5, colour)
    if scale < _DOTS_BELOW_PIXELS_PER_METRE / 4:
        for centre, colour in zip(panel.at(world.bodies.pelvis), world.colours, strict=True):
            canvas.disc(centre, 2.5, colour)
    draw_camera(canvas, world, panel)
    crowns = panel.at(world.outline[np.arange(len(soles)), world.outline[..., 2].argmax(axis=1)])
    offsets = _badge_px(world) * np.array(
        [(0, -0.75), (0.6, -0.75), (-0.6, -0.75), (0, -1.7), (0.6, -1.7), (-0.6, -1.7)]
    )
    return _with_bodies(canvas, world, panel, crowns[:numbered, None] + offsets, crowns[:numbered])


def draw_locator(world: WorldScene, detail: Panel, size: tuple[int, int]) -> Pixels:
    """The camera and everyone from above, with the part that `detail` shows."""
    panel = Panel.around(np.vstack([detail.corners(), world.eye, world.bar_ends()]), ABOVE, size, margin=24)
    canvas = backdrop(world, panel)
    _error_bars(canvas, world, panel)
    for centre, colour in zip(panel.at(world.position), world.colours, strict=True):
        canvas.disc(centre, 2, colour)
    canvas.frame(panel.at(detail.corners()).ravel() + np.array([-1, -1, 1, 1]), INK)
    draw_camera(canvas, world, panel)
    canvas.text((8, size[1] - 12), f"grid {panel.grid_step:g} m", 12, MUTED)
    return canvas.pixels()


def backdrop(world: WorldScene, panel: Panel) -> Canvas:
    """The field of view in white, the ground if it is seen edge on, and the grid."""
    (width, height), canvas = panel.size, Canvas.blank(*panel.size, PAPER, scale=2)
    reach = np.full(len(world.border_rays), 4 * np.linalg.norm(panel.corners() - world.eye, axis=1).max())
    if world.has_ground and world.eye[2] > 0:
        reach = np.minimum(reach, world.eye[2] / np.maximum(-world.border_rays[:, 2], 1e-9))
    ends = panel.at(np.vstack([world.eye + reach[:, None] * world.border_rays, world.eye]))
    page = CUBE[[0, 2, 6, 4], :2] * (width / 2 + 4, height / 2 + 4) + (width / 2, height / 2)
    area, field = cv2.intersectConvexConvex(cv2.convexHull(ends.astype(np.float32)), page.astype(np.float32))
    if area > 0:
        canvas.polygon(field[:, 0].astype(float), WHITE)
        canvas.line(np.vstack([field[:, 0], field[0]]), (168, 186, 218), 1.5)
    if world.has_ground and panel.axes is SIDE:
        canvas.box((0, panel.view.cy, width, max(height, panel.view.cy)), _EARTH)
        canvas.line([(0, panel.view.cy), (width, panel.view.cy)], MUTED, 1.5)
    draw_grid(canvas, panel)
    return canvas


def draw_grid(canvas: Canvas, panel: Panel) -> None:
    width, height = panel.size
    for x, metres in panel.graduations(0, panel.grid_step):
        canvas.line([(x, 0), (x, height)], _GRID, 1, 0.2 if metres % (5 * panel.grid_step) else 0.42)
    for y, metres in panel.graduations(1, panel.grid_step):
        canvas.line([(0, y), (width, y)], _GRID, 1, 0.2 if metres % (5 * panel.grid_step) else 0.42)


def _error_bars(canvas: Canvas, world: WorldScene, panel: Panel) -> None:
    faint = len(world.bodies) > CROWD or panel.view.height < _SMALL_PANEL_PX
    width, opacity = (1, 0.4) if faint else (2, 0.85) if len(world.bodies) <= _FEW else (1.5, 0.55)
    nears, fars = np.split(panel.at(world.bar_ends()), 2)
    for near, far, colour in zip(nears, fars, world.colours, strict=True):
        canvas.line([near, far], colour, width, opacity)
        cap = 4 * unit(far - near)[::-1] * (1, -1)
        for end in () if faint else (near, far):
            canvas.line([end - cap, end + cap], colour, width, opacity)


def draw_camera(canvas: Canvas, world: WorldScene, panel: Panel) -> None:
    """The camera's symbol; or, if it is off the drawing, an arrow at the edge that points to it."""
    eye, middle = panel.at(world.eye), np.array(panel.size) / 2
    if panel.holds(world.eye):
        ahead = unit(panel.axes[:2] @ world.gaze + (0, -1e-3))
        shape = np.array([(3, -6), (3, 6), (-4, 2.5), (-4, 7), (-19, 7), (-19, -7), (-4, -7), (-4, -2.5)])
        canvas.polygon(eye + shape @ np.array([ahead, (-ahead[1], ahead[0])]), INK)
        return
    ahead = unit(eye - middle)
    tip = middle + ahead * ((middle - 8) / (np.abs(ahead) + 1e-9)).min()
    canvas.polygon(
        tip + np.array([(0, 0), (-14, 6), (-10, 0), (-14, -6)]) @ np.array([ahead, (-ahead[1], ahead[0])]), INK
    )
    x, y = np.clip(tip - 10 * ahead, 12, 2 * middle - 12)
    leftwards = x > 2 * middle[0] - 120
    canvas.text((x + (-14 if leftwards else 14), y), "to the camera", 13, INK, "rm" if leftwards else "lm")


def _badge_px(world: WorldScene) -> int:
    return 21 if len(world.bodies) <= _FEW else 16


def _with_bodies(canvas: Canvas, world: WorldScene, panel: Panel, badge_choices: Floats, keep_clear: Floats) -> Pixels:
    turn = RigidTransform.from_rotation(Rotation.from_matrix(panel.axes))
    pixels = canvas.pixels()
    if panel.axes is SIDE or panel.view.pixels_per_metre > _DOTS_BELOW_PIXELS_PER_METRE:
        pixels = draw_bodies(pixels, moved(world.bodies, turn), world.colours, panel.view)
    canvas = Canvas.of(pixels)
    place_badges(canvas, _badge_px(world), badge_choices, world.colours, keep_clear, world.numbers)
    canvas.frame((0, 0, panel.view.width - 1, panel.view.height - 1), RULE)
    return canvas.pixels()
