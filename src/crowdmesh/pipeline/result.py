"""A reconstruction together with its photo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, Pixels
from crowdmesh.errors import InputError
from crowdmesh.export.outputs import encode_output, write_files
from crowdmesh.export.pictures import encode_png
from crowdmesh.export.smpl import encode_smpl
from crowdmesh.export.table import people_table
from crowdmesh.export.textured import encode_textured_glb
from crowdmesh.pipeline.outputs import FILES, choose_outputs
from crowdmesh.pipeline.settings import Location
from crowdmesh.render.groups import draw_groups
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Observations
from crowdmesh.threads import single_threaded_blas


@dataclass(frozen=True)
class Relations:
    """What the network made of the crowd."""

    nodes: Floats
    """(N, D): their cosines are the affinity, but for nearness."""
    hyperedges: Sequence[tuple[Ints, Floats]]
    """For each scale: the members (N, K) of the group that each person seeds, and its collectiveness (N,)."""

    def among(self, rows: Bools) -> "Relations":
        """Members who are left out become −1."""
        new_row = np.append(np.where(rows, np.cumsum(rows) - 1, -1), -1)
        return Relations(self.nodes[rows], [(new_row[members[rows]], own[rows]) for members, own in self.hyperedges])


@dataclass(frozen=True, repr=False)
class Scene(Reconstruction):
    """The people in one photo, numbered from left to right, with the camera and the ground."""

    observations: Observations | None = None
    """What was seen of each person. None after `load`."""
    pixels: Pixels | None = None
    """(H, W, 3): the upright photo, reduced if it is large. None after `load`, or with keypoints alone."""
    relations: Relations | None = None
    """None after `load`."""
    image_id: int | str | None = None
    """The photo's id in a COCO keypoint file."""

    def table(self) -> dict[str, list[Any]]:
        """The columns of `people.csv`, by name. `pandas.DataFrame` takes it."""
        return people_table([self])

    def _with_rows(self, rows: Bools) -> Self:
        observations = None if self.observations is None else self.observations[rows]
        relations = self.relations and self.relations.among(rows)
        return replace(super()._with_rows(rows), observations=observations, relations=relations)

    def save(
        self, folder: Location, outputs: str | Iterable[str] | None = None, body: Location | None = None
    ) -> list[Path]:
        """Write the named outputs, or the usual ones, into `folder`, and return their paths.

        `body`, your own SMPL model, adds `smpl.npz`.
        """
        return write_files(Path(folder), self.encode(choose_outputs(outputs, body), body))

    @single_threaded_blas()
    def encode(self, outputs: Sequence[str], body: Location | None = None) -> dict[str, bytes]:
        """The content of each output's file, by its name."""
        return {FILES[output]: self._encode(output, body) for output in outputs}

    def _encode(self, output: str, body: Location | None = None) -> bytes:
        if output == "smpl" and body is not None:
            return encode_smpl(self, Path(body))
        if output == "textured":
            if self.pixels is None:
                raise InputError("outputs", "textured needs the photo, which scene.json and keypoints do not hold")
            return encode_textured_glb(self, self.pixels, self.observations)
        if output != "groups":
            return encode_output(output, self, self.pixels, self.image_id)
        if self.relations is None:
            raise InputError("outputs", "groups cannot be drawn from scene.json: reconstruct the photo again")
        return encode_png(draw_groups(self, self.pixels, self.relations.nodes, self.relations.hyperedges))

    def __repr__(self) -> str:
        return f"<Scene {self.image!r}: {self.summary()}>"

    def summary(self) -> str:
        """One line: how many people, how far away, and where the lens came from."""
        count = len(self.bodies)
        residuals = f"; {self.calibration.residuals}" if self.calibration and self.calibration.residuals else ""
        if not count:
            return f"nobody found{residuals}"
        distances = sorted((self.places.position**2).sum(axis=1) ** 0.5)
        span = " to ".join(dict.fromkeys(f"{distance:.1f}" for distance in (distances[0], distances[-1])))
        turned = f"; the photo was turned by {self.turn}°" if self.turn else ""
        lens = f"focal length {self.camera.fx:.0f} px ({self.camera.source})"
        return f"{count} {'person' if count == 1 else 'people'}, {span} m away, {lens}{residuals}{turned}"

    def _repr_jpeg_(self) -> bytes:
        """What Jupyter shows."""
        return self._encode("overlay")
