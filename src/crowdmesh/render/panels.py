"""The scale drawings of the plan: from above, from the side, and a small map of the whole."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Ints, Pixels, unit
from crowdmesh.geometry.planes import transform
from crowdmesh.render.crowd import CUBE, moved
from crowdmesh.render.palette import person_colours
from crowdmesh.render.raster import Orthographic
from crowdmesh.render.shading import draw_bodies
from crowdmesh.render.sheet import INK, MUTED, PAPER, RULE, WHITE, Sheet, place_badges, round_step, ticks
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.records import Bodies

# Rows are the drawing's right, down and away, in the world frame.
ABOVE = np.diag([1.0, -1.0, -1.0])
SIDE = np.array([[0.0, 1, 0], [0, 0, -1], [-1, 0, 0]])

_GRID = (150, 160, 180)
_EARTH = (226, 222, 214)
_MARGIN_PX = 40
_MOST_PIXELS_PER_METRE = 150
_AMPLE_PIXELS_PER_METRE = 42
_MOST_SHRINKING_FOR_CAMERA = 1.7
_CROWD = 100
_BADGE_PX = 20


@dataclass(frozen=True)
class Survey:
    """A reconstruction in the world frame."""

    bodies: Bodies
    colours: Pixels
    outline: Floats
    """(N, P, 3)"""
    position: Floats
    """(N, 3)"""
    doubt: Floats
    """(N, 3): one standard deviation along the line of sight."""
    support: Ints
    eye: Floats
    """(3,)"""
    gaze: Floats
    """(3,)"""
    border_rays: Floats
    """(R, 3) of unit length, through the photo's edges."""
    has_ground: bool

    @classmethod
    def of(cls, scene: Reconstruction) -> Self:
        matrix, camera, places = scene.world_from_camera, scene.camera, scene.places
        bodies, turn = moved(scene.bodies, matrix), matrix[:3, :3]
        across = np.linspace(0, 1, 33)
        edges = [np.stack(np.broadcast_arrays(*pair), -1) for end in (0, 1) for pair in ((across, end), (end, across))]
        return cls(
            bodies=bodies,
            colours=person_colours(len(bodies)),
            outline=bodies.outline(),
            position=transform(matrix, places.position),
            doubt=unit(places.position) @ turn.T * places.distance_std[:, None],
            support=places.support,
            eye=matrix[:3, 3],
            gaze=turn[:, 2],
            border_rays=unit(camera.rays(np.concatenate(edges) * (camera.width, camera.height))) @ turn.T,
            has_ground=scene.ground is not None,
        )

    def extent(self) -> Floats:
        """Points (P, 3) that a drawing must hold: the people, the ground under them, and error bars of modest length."""
        if not len(self.bodies):
            return CUBE * (2, 3, 1) + (0, 3, 1)
        length = np.linalg.norm(self.doubt, axis=1, keepdims=True)
        bar = unit(self.doubt) * np.minimum(length, 1.5 + 0.15 * np.ptp(self.position, axis=0).max()) * (1, 1, 0)
        under = self.position * (1, 1, 0)
        return np.concatenate([self.outline.min(axis=1), self.outline.max(axis=1), under + bar, under - bar])


@dataclass(frozen=True)
class Panel:
    axes: Floats
    view: Orthographic

    @classmethod
    def around(cls, points: Floats, axes: Floats, size: tuple[int, int], margin: float = _MARGIN_PX) -> Self:
        flat = points @ axes[:2].T
        low, high = flat.min(axis=0), flat.max(axis=0)
        scale = min(float(((np.array(size) - 2 * margin) / (high - low + 1e-6)).min()), _MOST_PIXELS_PER_METRE)
        return cls(axes, Orthographic(*size, scale, *(np.array(size) / 2 - scale * (low + high) / 2).tolist()))

    @classmethod
    def framing(cls, survey: Survey, axes: Floats, size: tuple[int, int]) -> Self:
        """Around the people; and around the camera too, unless that would make them small."""
        close, wide = (
            cls.around(points, axes, size) for points in (survey.extent(), np.vstack([survey.extent(), survey.eye]))
        )
        needed = min(_AMPLE_PIXELS_PER_METRE, close.view.pixels_per_metre / _MOST_SHRINKING_FOR_CAMERA)
        return wide if wide.view.pixels_per_metre >= needed else close

    @property
    def size(self) -> tuple[int, int]:
        return self.view.width, self.view.height

    @property
    def grid_step(self) -> float:
        return round_step(max(1, 22 / self.view.pixels_per_metre))

    def at(self, points: Floats) -> Floats:
        """Pixels (..., 2) of world points (..., 3)."""
        return self.view.project(points @ self.axes.T)

    def holds(self, point: Floats) -> bool:
        return bool(((self.at(point) > 0) & (self.at(point) < self.size)).all())

    def corners(self) -> Floats:
        """World points (2, 3) at the top left and the bottom right."""
        return (np.array([(0, 0), self.size]) - self.at(np.zeros(3))) / self.view.pixels_per_metre @ self.axes[:2]

    def graduations(self, axis: int, step: float) -> list[tuple[float, float]]:
        """The pixel and the metres of each multiple of `step` across (axis 0) or down (axis 1)."""
        origin, scale = (self.view.cx, self.view.cy)[axis], self.view.pixels_per_metre
        values = ticks(-origin / scale, (self.size[axis] - origin) / scale, step)
        return [(origin + value * scale, (-value if axis else value) + 0.0) for value in values]


def draw_above(survey: Survey, panel: Panel, numbered: int) -> Pixels:
    sheet = _backdrop(survey, panel)
    centres = panel.at(survey.position)
    radius = max(0.36 * panel.view.pixels_per_metre, 3 if len(centres) > _CROWD else 6)
    _error_bars(sheet, survey, panel, survey.position)
    for centre, colour in zip(centres, survey.colours, strict=True):
        sheet.disc(centre, radius, colour, 0.22 if radius > 8 else 0.9)
    _camera(sheet, survey, panel)
    angles = np.radians([-25, 205, 25, 155, -60, 240, 60, 120])
    ring = (radius + 0.45 * _BADGE_PX) * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return _with_bodies(sheet, survey, panel, centres[:numbered, None] + ring)


def draw_side(survey: Survey, panel: Panel, numbered: int) -> Pixels:
    sheet = _backdrop(survey, panel)
    scale, level = panel.view.pixels_per_metre, panel.view.cy
    soles = panel.at(survey.outline)[..., 1].max(axis=1, initial=-np.inf)
    for (x, y), sole, support, colour in zip(
        panel.at(survey.position), soles, survey.support, survey.colours, strict=True
    ):
        if SUPPORTS[support] == "raised" and survey.has_ground:
            sheet.box((x - 0.25 * scale, min(y, level), x + 0.25 * scale, max(y, level)), _EARTH, 0.75)
            sheet.line([(x - 0.25 * scale, y), (x + 0.25 * scale, y)], MUTED, 2)
        elif SUPPORTS[support] == "airborne" and survey.has_ground:
            for dot in np.linspace(sole, level, int(min(abs(level - sole), panel.view.height) / 6) + 1):
                sheet.disc((x, dot), 1.5, colour)
    if len(survey.bodies) <= _CROWD:
        _error_bars(sheet, survey, panel, survey.bodies.pelvis)
    _camera(sheet, survey, panel)
    crowns = panel.at(survey.outline[np.arange(len(soles)), survey.outline[..., 2].argmax(axis=1)])
    offsets = _BADGE_PX * np.array([(0, -0.75), (0.6, -0.75), (-0.6, -0.75), (0, -1.7), (0.6, -1.7), (-0.6, -1.7)])
    return _with_bodies(sheet, survey, panel, crowns[:numbered, None] + offsets)


def draw_locator(survey: Survey, detail: Panel, size: tuple[int, int]) -> Pixels:
    """The camera and everyone from above, with the part that `detail` shows."""
    ends = [survey.position + survey.doubt, survey.position - survey.doubt]
    panel = Panel.around(np.vstack([detail.corners(), survey.eye, *ends]), ABOVE, size, margin=24)
    sheet = _backdrop(survey, panel)
    _error_bars(sheet, survey, panel, survey.position)
    for centre, colour in zip(panel.at(survey.position), survey.colours, strict=True):
        sheet.disc(centre, 2, colour)
    sheet.frame(panel.at(detail.corners()).ravel() + np.array([-1, -1, 1, 1]), INK)
    _camera(sheet, survey, panel)
    sheet.text((8, size[1] - 12), f"grid {panel.grid_step:g} m", 12, MUTED)
    return sheet.pixels()


def _backdrop(survey: Survey, panel: Panel) -> Sheet:
    """The field of view in white, the ground if it is seen edge on, and the grid."""
    (width, height), sheet = panel.size, Sheet.blank(*panel.size, PAPER, scale=2)
    reach = np.full(len(survey.border_rays), 4 * np.linalg.norm(panel.corners() - survey.eye, axis=1).max())
    if survey.has_ground and survey.eye[2] > 0:
        reach = np.minimum(reach, survey.eye[2] / np.maximum(-survey.border_rays[:, 2], 1e-9))
    ends = panel.at(np.vstack([survey.eye + reach[:, None] * survey.border_rays, survey.eye]))
    page = CUBE[[0, 2, 6, 4], :2] * (width / 2 + 4, height / 2 + 4) + (width / 2, height / 2)
    area, field = cv2.intersectConvexConvex(cv2.convexHull(ends.astype(np.float32)), page.astype(np.float32))
    if area > 0:
        sheet.polygon(field[:, 0].astype(float), WHITE)
        sheet.line(np.vstack([field[:, 0], field[0]]), (168, 186, 218), 1.5)
    if survey.has_ground and panel.axes is SIDE:
        sheet.box((0, panel.view.cy, width, max(height, panel.view.cy)), _EARTH)
        sheet.line([(0, panel.view.cy), (width, panel.view.cy)], MUTED, 1.5)
    for x, metres in panel.graduations(0, panel.grid_step):
        sheet.line([(x, 0), (x, height)], _GRID, 1, 0.2 if metres % (5 * panel.grid_step) else 0.42)
    for y, metres in panel.graduations(1, panel.grid_step):
        sheet.line([(0, y), (width, y)], _GRID, 1, 0.2 if metres % (5 * panel.grid_step) else 0.42)
    return sheet


def _error_bars(sheet: Sheet, survey: Survey, panel: Panel, centres: Floats) -> None:
    crowded = len(centres) > _CROWD
    for near, far, colour in zip(
        panel.at(centres - survey.doubt), panel.at(centres + survey.doubt), survey.colours, strict=True
    ):
        sheet.line([near, far], colour, 1 if crowded else 2, 0.4 if crowded else 1)
        cap = 4 * unit(far - near)[::-1] * (1, -1)
        for end in () if crowded else (near, far):
            sheet.line([end - cap, end + cap], colour, 2)


def _camera(sheet: Sheet, survey: Survey, panel: Panel) -> None:
    """The camera's symbol; or, if it is off the drawing, an arrow at the edge that points to it."""
    eye, middle = panel.at(survey.eye), np.array(panel.size) / 2
    if panel.holds(survey.eye):
        ahead = unit(panel.axes[:2] @ survey.gaze + (0, -1e-3))
        shape = np.array([(3, -6), (3, 6), (-4, 2.5), (-4, 7), (-19, 7), (-19, -7), (-4, -7), (-4, -2.5)])
        sheet.polygon(eye + shape @ np.array([ahead, (-ahead[1], ahead[0])]), INK)
        return
    ahead = unit(eye - middle)
    tip = middle + ahead * ((middle - 8) / (np.abs(ahead) + 1e-9)).min()
    sheet.polygon(
        tip + np.array([(0, 0), (-14, 6), (-10, 0), (-14, -6)]) @ np.array([ahead, (-ahead[1], ahead[0])]), INK
    )
    x, y = np.clip(tip - 10 * ahead, 12, 2 * middle - 12)
    leftwards = x > 2 * middle[0] - 120
    sheet.text((x + (-14 if leftwards else 14), y), "to the camera", 13, INK, "rm" if leftwards else "lm")


def _with_bodies(sheet: Sheet, survey: Survey, panel: Panel, badge_choices: Floats) -> Pixels:
    turn = np.eye(4)
    turn[:3, :3] = panel.axes
    sheet = Sheet.of(draw_bodies(sheet.pixels(), moved(survey.bodies, turn), survey.colours, panel.view))
    place_badges(sheet, _BADGE_PX, badge_choices, survey.colours, panel.size)
    sheet.frame((0, 0, panel.view.width - 1, panel.view.height - 1), RULE)
    return sheet.pixels()
