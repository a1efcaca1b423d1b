"""The frames of a simulated video, painted when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.footage.shapes import shrunk
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.floor import Floor, see_floor, shadows
from crowdmesh.render.raster import DepthBuffer
from crowdmesh.scene.video import Motion, VideoReconstruction
from crowdmesh.simulation.clothes import choose_looks
from crowdmesh.simulation.pictures import Light, choose_sun, paint_people, through_lens
from crowdmesh.simulation.scenery import Scenery, Square


@dataclass(frozen=True)
class PaintedFrame:
    rgb: Pixels
    person: Ints
    """(H, W): the id of the person who is seen, or −1."""
    scenery: Scenery
    """What is behind the people, with its depth."""

    def pixels(self, max_side: int | None = None) -> Pixels:
        return _shrunk(self.rgb, max_side)

    def grey(self, max_side: int) -> Pixels:
        return _shrunk(np.asarray(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)), max_side)


class PaintedFootage:
    """`Footage` of a video of one shot, whose ground is z = 0. The seed decides clothes, light and scenery."""

    first_frame = 0

    def __init__(self, truth: VideoReconstruction, seed: int = 0, tells_lens: bool = False) -> None:
        self.truth, self._lens = truth, truth.shots[0].camera
        self.name, self.times, self.size = truth.name, truth.times, (self._lens.width, self._lens.height)
        self.camera: Camera | None = self._lens if tells_lens else None
        light_rng, looks_rng, scenery_rng = np.random.default_rng(seed).spawn(3)
        turn = Rotation.from_euler("z", scenery_rng.uniform(0, 2 * np.pi))
        self._square_from_world = RigidTransform.from_rotation(turn).as_matrix()
        self._sun, self._sunshine = turn.apply(choose_sun(light_rng)), light_rng.uniform(0.25, 0.55)
        self._cuts, self._colours = choose_looks(len(truth.tracks), looks_rng)
        eyes = truth.world_from_camera[:, :3, 3]
        spots = (turn.apply(truth.to_world(rows.frames, rows.places.position)) for rows in truth.chunks if len(rows))
        places = np.concatenate([turn.apply(eyes), *(box_around(each).reshape(2, 3) for each in spots)])
        self._square = Square(places, float(eyes[0, 2]), self._lens.fx, self._sun, scenery_rng, filmed=True)
        self._last: tuple[Floats, Floor, Scenery] | None = None

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[PaintedFrame]:
        for frame in range(len(self.times))[start:stop]:
            pose = self._square_from_world @ self.truth.world_from_camera[frame]
            yield self._paint(pose, *self.truth.motion(frame, frame + 1))

    def _paint(self, pose: Floats, rows: Motion) -> PaintedFrame:
        if self._last is None or (self._last[0] != pose).any():
            floor = see_floor(self._lens, RigidTransform.from_matrix(pose))
            self._last = pose, floor, self._square.paint(floor)
        _, floor, scenery = self._last
        pixels = self._square.shaded(scenery.pixels, shadows(rows.bodies, floor, self._sun))
        light = Light(self._sun @ pose[:3, :3], pose[2, :3], self._sunshine)
        looks = self._cuts[rows.ids], self._colours[rows.ids]
        row = paint_people(pixels, DepthBuffer(self._lens), rows.bodies, *looks, light)
        return PaintedFrame(through_lens(pixels), np.append(rows.ids, -1).astype(np.int32).take(row), scenery)


def _shrunk(pixels: Pixels, max_side: int | None) -> Pixels:
    size = shrunk((pixels.shape[1], pixels.shape[0]), max_side)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
