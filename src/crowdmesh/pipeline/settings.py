"""Everything besides the photo that decides a result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from crowdmesh.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from crowdmesh.geometry.camera import Camera
    from crowdmesh.perception.depth import DepthKind
    from crowdmesh.placement import Known

Location: TypeAlias = str | PathLike[str]
GroundSource = Literal["people", "depth", "none"]
Method = Literal["ours", "paper", "paper-reprojection", "paper-plane", "paper-mask-depth"]

_RIVALS = [("camera", "focal", "fov"), ("depth", "depth_model"), ("ground_mask", "ground_model")]
_DEPTH_SETTINGS = ("depth", "depth_kind", "depth_model", "ground_mask", "ground_model")
_FOV_DEGREES = 0.1, 150


@dataclass(frozen=True)
class Settings:
    """The arguments of `crowdmesh.reconstruct`, which describes them. Those that contradict each other are refused."""

    camera: Camera | Location | None = None
    focal: float | None = None
    fov: float | None = None
    ground: GroundSource | None = None
    depth: NDArray[Any] | Location | None = None
    depth_kind: DepthKind | None = None
    depth_model: Location | None = None
    ground_mask: NDArray[Any] | Location | None = None
    ground_model: Location | None = None
    heights: Mapping[int, float] = field(default_factory=dict)
    camera_height: float | None = None
    pitch: float | None = None
    weights: Location | None = None
    detector: Location | None = None
    pose: Location | None = None
    device: str = "auto"
    body: Location | None = None

    def __post_init__(self) -> None:
        for rivals in _RIVALS:
            if len(given := self.given(*rivals)) > 1:
                raise InputError(" and ".join(given), "give only one of them")
        if self.ground not in (None, *get_args(GroundSource)):
            raise InputError("ground", f"{self.ground!r} is not one of {', '.join(get_args(GroundSource))}")
        if self.ground in ("people", "none") and (given := self.given(*_DEPTH_SETTINGS)):
            raise InputError(given[0], f"only used when the ground is 'depth', not {self.ground!r}")
        if self.ground == "none" and self.camera_height is not None:
            raise InputError("camera height", "has no meaning when the ground is 'none'")
        if self.fov is not None and not _FOV_DEGREES[0] <= self.fov <= _FOV_DEGREES[1]:
            raise InputError("fov", f"{self.fov:g} is not an angle from {_FOV_DEGREES[0]} to {_FOV_DEGREES[1]} degrees")
        if self.focal is not None and not 0 < self.focal < 1e9:
            raise InputError("focal", f"{self.focal:g} is not a focal length in pixels")

    def given(self, *names: str) -> list[str]:
        """Those of the named settings that have a value, in words."""
        return [name.replace("_", " ") for name in names if getattr(self, name) is not None]

    @property
    def uses_depth(self) -> bool:
        return self.ground == "depth" or bool(self.given(*_DEPTH_SETTINGS))

    def known(self) -> Known:
        from crowdmesh.placement import Known

        return Known(dict(self.heights), self.camera_height, self.pitch)
