"""The skinned body. At rest it faces +z with y up and its left at +x; posed, it is one unit tall when standing."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from crowdmesh.arrays import Array, Floats, Ints, like, namespace
from crowdmesh.body.skeleton import PARENTS, keypoint_pair
from crowdmesh.geometry.rotations import rotate

Detail = Literal["fine", "coarse"]

MANNEQUIN_FILE = Path(__file__).with_name("mannequin.npz")
_HIPS = keypoint_pair("hip")


@dataclass(frozen=True)
class Points:
    """Rest positions that are linear in the shape."""

    template: Floats
    """(P, 3)"""
    shapedirs: Floats
    """(P, 3, S)"""

    def at_rest(self, shape: Array) -> Array:
        """(N, P, 3) for shapes (N, S)."""
        offsets = shape @ like(self.shapedirs.reshape(-1, shape.shape[-1]).T, shape)
        return like(self.template, shape) + offsets.reshape(len(shape), len(self.template), 3)


@dataclass(frozen=True)
class Markers(Points):
    """Points that each follow one joint."""

    bones: Ints
    """(P,) indices into `JOINTS`."""

    def every(self, stride: int) -> "Markers":
        return Markers(self.template[::stride], self.shapedirs[::stride], self.bones[::stride])


@dataclass(frozen=True)
class Mesh(Points):
    """A surface that follows the joints by linear blend skinning, in SMPL's array layout."""

    weights: Floats
    """(P, 24), each row summing to 1."""
    faces: Ints
    """(F, 3), anticlockwise seen from outside."""
    posedirs: Floats | None = None
    """(P, 3, 207): SMPL's pose corrections. The mannequin has none."""


@dataclass(frozen=True, eq=False)
class BodyModel:
    joints: Points
    keypoints: Markers
    """In the order of `KEYPOINTS`."""
    outline: Markers
    """A few points of the skin: enough for the body's box in a photo, and its lowest point, in any pose."""
    fine: Mesh
    coarse: Mesh
    stature: Floats
    """(1 + S,): standing height at rest, as a constant and a coefficient for each shape component."""
    sample_heights: Floats
    """(M,) in metres, of a sample of people of all ages."""
    sample_shapes: Floats
    """(M, S), of the same people."""

    @property
    def shape_size(self) -> int:
        return len(self.stature) - 1

    def mesh(self, detail: Detail) -> Mesh:
        return self.fine if detail == "fine" else self.coarse

    def typical_shape(self, heights: Floats) -> Floats:
        """The mean shape (N, S) of people who are `heights` (N,) metres tall."""
        knots = np.linspace(self.sample_heights.min(), self.sample_heights.max(), 24)
        kernel = np.exp(-0.5 * ((knots[:, None] - self.sample_heights) / 0.06) ** 2)
        means = kernel @ self.sample_shapes / kernel.sum(axis=1, keepdims=True)
        return np.stack([np.interp(heights, knots, component) for component in means.T], axis=-1)

    @cached_property
    def girth(self) -> Floats:
        """(S,): how each shape component changes the logarithm of an adult's volume, at one height."""
        steps = np.eye(self.shape_size) / 2
        shapes = self.typical_shape(np.array([1.7])) + np.vstack([steps, -steps])
        corners = self.coarse.at_rest(shapes)[:, self.coarse.faces]
        volumes = np.linalg.det(corners).sum(axis=1) / (self.stature[0] + shapes @ self.stature[1:]) ** 3
        girth: Floats = np.subtract(*np.log(volumes).reshape(2, -1))
        return girth

    def build(self, shape: Floats, heights: Floats) -> Floats:
        """(N,): the logarithm of each body's volume over that of a typical body of its height."""
        return (shape - self.typical_shape(heights)) @ self.girth

    def posed(self, rotations: Array, shape: Array) -> "Posed":
        """Pose bodies. `rotations` (N, 24, 3, 3) are each relative to the parent joint; the first turns the body."""
        xp = namespace(shape)
        rest = self.joints.at_rest(shape)
        turned, placed = [rotations[:, 0]], [rest[:, 0]]
        for joint, parent in enumerate(PARENTS[1:], start=1):
            placed.append(placed[parent] + rotate(turned[parent], rest[:, joint] - rest[:, parent]))
            turned.append(turned[parent] @ rotations[:, joint])
        world, joints = xp.stack(turned, axis=1), xp.stack(placed, axis=1)
        hips = xp.mean(self.keypoints.at_rest(shape)[:, _HIPS], axis=1)
        joints = joints - (rest[:, 0] + rotate(rotations[:, 0], hips - rest[:, 0]))[:, None]
        scale = 1 / (float(self.stature[0]) + shape @ like(self.stature[1:], shape))[:, None, None]
        return Posed(self, shape, rotations, world, joints * scale, (joints - rotate(world, rest)) * scale, scale)


@dataclass(frozen=True)
class Posed:
    """Posed bodies of unit standing height, each with the midpoint of its hips at the origin."""

    model: BodyModel
    shape: Array
    """(N, S)"""
    local_rotations: Array
    """(N, 24, 3, 3)"""
    rotations: Array
    """(N, 24, 3, 3): each joint's whole turn from the rest pose."""
    joints: Array
    """(N, 24, 3)"""
    translations: Array
    """(N, 24, 3): a rest point x that follows a joint goes to scale · rotation x + translation."""
    scale: Array
    """(N, 1, 1)"""

    def follow(self, markers: Markers) -> Array:
        """(N, P, 3)"""
        bones = markers.bones.tolist()
        return rotate(self.rotations[:, bones], markers.at_rest(self.shape) * self.scale) + self.translations[:, bones]

    def keypoints(self) -> Array:
        """(N, 21, 3)"""
        return self.follow(self.model.keypoints)

    def outline(self) -> Array:
        """(N, P, 3)"""
        return self.follow(self.model.outline)

    def vertices(self, detail: Detail = "fine") -> Array:
        """(N, V, 3)"""
        mesh, count = self.model.mesh(detail), len(self.shape)
        rest = mesh.at_rest(self.shape)
        if mesh.posedirs is not None:
            bends = (self.local_rotations[:, 1:] - like(np.eye(3), rest)).reshape(count, mesh.posedirs.shape[-1])
            rest = rest + (bends @ like(mesh.posedirs.reshape(-1, bends.shape[1]).T, rest)).reshape(rest.shape)
        weights = like(mesh.weights, rest)
        blended = (weights @ self.rotations.reshape(count, len(PARENTS), 9)).reshape(*rest.shape, 3)
        return rotate(blended, rest * self.scale) + weights @ self.translations


@cache
def mannequin() -> BodyModel:
    """The shipped body of all ages, baked from Anny by `scripts/bake_body.py`."""
    with np.load(MANNEQUIN_FILE) as stored:
        arrays = {name: array.astype(float if array.dtype.kind == "f" else int) for name, array in stored.items()}

    def part(name: str) -> dict[str, Array]:
        return {key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")}

    return BodyModel(
        Points(**part("joints")),
        Markers(**part("keypoints")),
        Markers(**part("outline")),
        Mesh(**part("fine")),
        Mesh(**part("coarse")),
        **part("people"),
    )
