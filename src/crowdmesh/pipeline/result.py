"""A reconstruction together with its photo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.pipeline.settings import Location
from crowdmesh.scene.reconstruction import Reconstruction


@dataclass(frozen=True)
class Relations:
    """What the network made of the crowd."""

    nodes: Floats
    """(N, D): their cosines are the affinity, but for nearness."""
    hyperedges: Sequence[tuple[Ints, Floats]]
    """For each scale: the members (N, K) of the group that each person seeds, and its collectiveness (N,)."""


@dataclass(frozen=True, repr=False)
class Scene(Reconstruction):
    """The people in one photo, numbered from left to right, with the camera and the ground."""

    pixels: Pixels | None = None
    """(H, W, 3): the upright photo, reduced if it is large. None after `load`, or with keypoints alone."""
    relations: Relations | None = None
    """None after `load`."""
    image_id: int | str | None = None
    """The photo's id in a COCO keypoint file."""

    def save(
        self, folder: Location, outputs: str | Iterable[str] | None = None, body: Location | None = None
    ) -> list[Path]:
        """Write the named outputs, or the usual ones, into `folder`, and return their paths.

        `body`, your own SMPL model, adds `smpl.npz`.
        """
        from crowdmesh.export.outputs import write_files
        from crowdmesh.pipeline.outputs import choose_outputs, encode_outputs

        return write_files(Path(folder), encode_outputs(self, choose_outputs(outputs, body), body))

    def __repr__(self) -> str:
        return f"<Scene {self.image!r}: {self.summary()}>"

    def summary(self) -> str:
        """One line: how many people, how far away, and where the lens came from."""
        count = len(self.bodies)
        if not count:
            return "nobody found"
        distances = sorted((self.places.position**2).sum(axis=1) ** 0.5)
        span = " to ".join(dict.fromkeys(f"{distance:.1f}" for distance in (distances[0], distances[-1])))
        lens = f"focal length {self.camera.fx:.0f} px ({self.camera.source})"
        return f"{count} {'person' if count == 1 else 'people'}, {span} m away, {lens}"

    def _repr_jpeg_(self) -> bytes:
        """What Jupyter shows."""
        from crowdmesh.pipeline.outputs import encode_outputs

        return encode_outputs(self, ["overlay"])["overlay.jpg"]
