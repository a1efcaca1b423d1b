"""One height for each person of a video, and what it leaves unsure of their distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.likelihood import People
from crowdmesh.likelihood.posterior import ON_RAISED
from crowdmesh.placement.covariance import with_covariance
from crowdmesh.placement.fitting import estimate_sizes
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.reconstruction import Places
from crowdmesh.scene.records import Rows


@dataclass(frozen=True)
class Statures(Rows):
    height: Floats
    height_std: Floats
    raised: Bools
    """(N,): mostly not on the ground's own level."""
    range_log_std: Floats
    own_log_std: Floats
    shared: Floats
    """(N, SHARED_ERRORS): the change of the logarithm of the range with each error that everyone shares."""

    @classmethod
    def of(cls, people: People, calibration: Calibration) -> Self:
        """`people` has a row for each track."""
        sizes, uncertainty = estimate_sizes(people, calibration)
        ranges, ray, height_std = sizes.sole_range, unit(people.bodies.sole), sizes.height * uncertainty.height_log_std
        places = Places(ray * ranges[:, None], ranges * uncertainty.range_log_std, height_std, sizes.support)
        places = with_covariance(places, people, calibration)
        shared = dot(places.shared_error, ray[:, None]) / ranges[:, None]
        raised = np.asarray(sizes.support == ON_RAISED)
        return cls(sizes.height, height_std, raised, uncertainty.range_log_std, places.own_std / ranges, shared)
