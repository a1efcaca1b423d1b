"""A video's reconstruction together with its footage."""

from collections.abc import Sequence
from dataclasses import dataclass

from crowdmesh.footage import Footage
from crowdmesh.pipeline.result import Scene
from crowdmesh.scene.video import Lazy, VideoReconstruction


@dataclass(frozen=True, eq=False, repr=False)
class Video(VideoReconstruction):
    """The people in a video, numbered by first appearance, in one world frame for each shot."""

    footage: Footage | None = None
    """None after `load`, or with keypoints alone."""

    @property
    def frames(self) -> Sequence[Scene]:
        """A scene for every frame, built when it is asked for."""
        return Lazy(len(self.times), lambda frame: Scene(**vars(self.frame(frame))))
