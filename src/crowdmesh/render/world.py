"""A reconstruction in the world frame, and the parts of that frame that scale drawings show."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints, Pixels, unit
from crowdmesh.render.canvas import round_step, ticks
from crowdmesh.render.crowd import EMPTY_SCENE, moved
from crowdmesh.render.palette import colours_of
from crowdmesh.render.raster import Orthographic
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Bodies

# Rows are the drawing's right, down and away, in the world frame.
ABOVE = np.diag([1.0, -1.0, -1.0])
SIDE = np.array([[0.0, 1, 0], [0, 0, -1], [-1, 0, 0]])

_MARGIN_PX = 40
_MOST_PIXELS_PER_METRE = 150
_MOST_SHRINKING = 1.5


@dataclass(frozen=True)
class WorldScene:
    """A reconstruction in the frame of `Reconstruction.to_plan`."""

    bodies: Bodies
    numbers: Ints
    colours: Pixels
    outline: Floats
    """(N, P, 3)"""
    position: Floats
    """(N, 3)"""
    error_bar: Floats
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
        to_world, camera, places = scene.to_plan, scene.camera, scene.places
        bodies, turn = moved(scene.bodies, to_world), to_world.rotation.as_matrix()
        across = np.linspace(0, 1, 33)
        edges = [np.stack(np.broadcast_arrays(*pair), -1) for end in (0, 1) for pair in ((across, end), (end, across))]
        return cls(
            bodies=bodies,
            numbers=scene.numbers,
            colours=colours_of(scene.numbers),
            outline=bodies.outline(),
            position=to_world.apply(places.position),
            error_bar=unit(places.position) @ turn.T * places.distance_std[:, None],
            support=places.support,
            eye=to_world.translation,
            gaze=turn[:, 2],
            border_rays=unit(camera.rays(np.concatenate(edges) * (camera.width, camera.height))) @ turn.T,
            has_ground=scene.ground is not None,
        )

    def extent(self) -> Floats:
        """Points (P, 3) that a drawing must hold: the people and the ground under them."""
        if not len(self.bodies):
            return EMPTY_SCENE + self.eye * (1, 1, 0)
        return np.concatenate([self.outline.min(axis=1), self.outline.max(axis=1), self.position * (1, 1, 0)])

    def bar_ends(self) -> Floats:
        """(2 N, 3)"""
        return np.concatenate([self.position - self.error_bar, self.position + self.error_bar])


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
    def framing(cls, points: Floats, wishes: list[Floats], axes: Floats, size: tuple[int, int], ample: float) -> Self:
        """Around `points`, and around each of `wishes` that leaves `ample` pixels per metre or costs few."""
        panel = cls.around(points, axes, size)
        for wish in wishes:
            wider = cls.around(np.vstack([points, wish]), axes, size)
            if wider.view.pixels_per_metre >= min(ample, panel.view.pixels_per_metre / _MOST_SHRINKING):
                panel, points = wider, np.vstack([points, wish])
        return panel

    @classmethod
    def above(cls, world: WorldScene, size: tuple[int, int]) -> Self:
        return cls.framing(world.extent(), [world.bar_ends(), world.eye], ABOVE, size, ample=36)

    @classmethod
    def side(cls, world: WorldScene, size: tuple[int, int]) -> Self:
        """Spare room goes to the sky."""
        panel = cls.framing(world.extent(), [world.eye], SIDE, size, ample=18)
        lowest = panel.at(np.vstack([world.extent(), world.eye]))[:, 1].max()
        return cls(SIDE, replace(panel.view, cy=panel.view.cy + max(size[1] - _MARGIN_PX - lowest, 0)))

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
        pixels = np.array([(0, 0), self.size], float) - self.at(np.zeros(3))
        points: Floats = pixels / self.view.pixels_per_metre @ self.axes[:2]
        return points

    def graduations(self, axis: int, step: float) -> list[tuple[float, float]]:
        """The pixel and the metres of each multiple of `step` across (axis 0) or down (axis 1)."""
        origin, scale = (self.view.cx, self.view.cy)[axis], self.view.pixels_per_metre
        values = ticks(-origin / scale, (self.size[axis] - origin) / scale, step)
        return [(origin + value * scale, (-value if axis else value) + 0.0) for value in values]
