"""What the stages need of a video, whatever it is read from."""

from collections.abc import Iterator
from typing import Protocol

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.geometry.camera import Camera


class Frame(Protocol):
    """Decoded, but not yet turned into RGB: most frames are wanted only small."""

    def pixels(self, max_side: int | None = None) -> Pixels:
        """(H, W, 3): upright RGB with square pixels, shrunk if its longer side is above `max_side`."""

    def grey(self, max_side: int) -> Pixels:
        """(H, W): the same view."""


class Footage(Protocol):
    """It holds no open file, so that it can be sent to another process."""

    @property
    def name(self) -> str:
        """The file's name, without its folder."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of `Frame.pixels`."""

    @property
    def times(self) -> Floats:
        """(F,): rising seconds from the start of the file, of the frames between the chosen start and end."""

    @property
    def first_frame(self) -> int:
        """How many frames of the file come before those."""

    @property
    def camera(self) -> Camera | None:
        """What the file says of its lens, if it can be believed."""

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Frame]:
        """Exactly one for each of `times[start:stop]`."""
