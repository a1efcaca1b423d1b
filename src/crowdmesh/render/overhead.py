"""A shot's ground from above, with its camera: what the plan of paths and the heat map are drawn on."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats, Pixels, unit
from crowdmesh.render.canvas import INK, MUTED, RULE, Canvas, Colour
from crowdmesh.render.panels import backdrop, draw_camera, draw_grid
from crowdmesh.render.plan import ABOVE_SIZE, ABOVE_TOP, LEFT, RIGHT, about_camera, mount
from crowdmesh.render.world import ABOVE, Panel, WorldScene
from crowdmesh.scene.overhead import has_z_up, with_z_up
from crowdmesh.scene.video import VideoReconstruction

PAGE_WIDTH = 1360


class Overhead:
    """It takes x and y as `with_z_up` gives them."""

    def __init__(self, video: VideoReconstruction, index: int, extent: Floats) -> None:
        """Around the points `extent` (P, 2)."""
        self.video, self.index, self.shot = video, index, video.shots[index]
        self._origin = self.shot.view.world_origin * (1, 1, 0) * has_z_up(self.shot)
        poses = video.world_from_camera[self.shot.start : self.shot.stop]
        self._camera_path = with_z_up(self.shot, poses[:, :3, 3])[:, :2]
        self._world = WorldScene.of(self.shot.view)
        points = self._in_plan(extent) if len(extent) else self._world.extent()
        camera = self._in_plan(self._camera_path)
        if self.shot.camera_motion == "carried":
            points = np.vstack([points, camera])
        self.panel = Panel.framing(points, [camera], ABOVE, ABOVE_SIZE, ample=36)
        if self.shot.camera_motion == "fixed":
            self.canvas = backdrop(self._world, self.panel)
        else:
            self.canvas = Canvas.blank(*ABOVE_SIZE, scale=2)
            draw_grid(self.canvas, self.panel)

    @property
    def pixels_per_metre(self) -> float:
        return self.panel.view.pixels_per_metre

    def at(self, points: Floats) -> Floats:
        """Pixels (N, 2) of points (N, 2)."""
        return self.panel.at(self._in_plan(points))

    def arrow_head(self, tip: Floats, heading: Floats, colour: Colour, length: float) -> None:
        x, y = unit(heading)
        shape = np.array([(0.5, 0), (-0.5, 0.45), (-0.25, 0), (-0.5, -0.45)])
        self.canvas.polygon(tip + length * shape @ np.array([(x, y), (-y, x)]), colour)

    def finished(self) -> Canvas:
        """With the camera on top, and without further smoothing."""
        if self.shot.camera_motion == "carried":
            self.canvas.line(path := self.at(self._camera_path), INK, 2)
            self.canvas.disc(path[-1], 3.5, INK)
        draw_camera(self.canvas, replace(self._world, eye=self._in_plan(self._camera_path[:1])[0]), self.panel)
        self.canvas.frame((0, 0, ABOVE_SIZE[0] - 0.5, ABOVE_SIZE[1] - 0.5), RULE)
        return Canvas.of(self.canvas.pixels())

    def page(self, drawing: Pixels, title: str, note: str, height: int) -> Canvas:
        """The drawing with its scales and captions. The right column is left free."""
        page, times = Canvas.blank(PAGE_WIDTH, height), self.video.times
        if len(self.video.shots) > 1:
            title += f"  ·  shot {self.index}, {times[self.shot.start]:.1f} to {times[self.shot.stop - 1]:.1f} s"
        mount(page, self.panel, drawing, ABOVE_TOP, title, self._origin)
        motion = {"fixed": "", "turning": "  ·  it turns", "carried": "  ·  carried along the black line"}
        page.text((LEFT, height - 18), about_camera(self.shot.view) + motion[self.shot.camera_motion], 13, MUTED)
        page.text((RIGHT, height - 18), note, 13, MUTED, "rm")
        return page

    def _in_plan(self, points: Floats) -> Floats:
        return np.column_stack([points - self._origin[:2], np.zeros(len(points))])
