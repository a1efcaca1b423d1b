"""One height and one shape for each person of a shot, from all of their frames."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.chains import Chains
from crowdmesh.geometry.planes import Ground
from crowdmesh.likelihood.tracks import levelled, people_of_tracks, typical_rows
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.pipeline.video.parts import Readings
from crowdmesh.pipeline.video.timeline import Timeline
from crowdmesh.placement.tracks.motion import Cameras
from crowdmesh.placement.tracks.statures import Statures
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import Rows


@dataclass(frozen=True)
class Measured(Rows):
    ids: Ints
    """Rising."""
    statures: Statures
    shapes: Floats


@dataclass(frozen=True)
class _Summary(Rows):
    """Of each person in one piece."""

    ids: Ints
    typical: UnitBodies
    weights: Floats
    shapes: Floats
    guessed_heights: Floats


def measure_people(
    timeline: Timeline, shot: int, calibration: Calibration, cameras: Cameras, known: Constraints, model: BodyModel
) -> Measured:
    """Each track is summed up in each piece, and then over the pieces."""
    ground = calibration.ground
    assert ground
    readings = (timeline.readings([piece]).thinned(timeline.times) for piece in timeline.shots[shot])
    pieces = _Summary.concatenate([_summary(each, cameras, ground, model) for each in readings if len(each)])
    pieces = pieces[np.argsort(pieces.ids, kind="stable")]
    chains = Chains(pieces.ids, np.arange(len(pieces), dtype=float))
    # The pieces share what remains of their errors, so the typical one's uncertainty stands.
    typical = pieces.typical[typical_rows(pieces.typical, -pieces.typical.sole @ ground.normal, chains)[0]]
    shapes, guessed = (chains.mean(values, pieces.weights) for values in (pieces.shapes, pieces.guessed_heights))
    ids = pieces.ids[chains.starts]
    statures = Statures.of(people_of_tracks(typical, guessed, cameras.camera.fx, known.by_row(ids)), calibration)
    if model is mannequin():
        shapes += model.typical_shape(statures.height) - model.typical_shape(guessed)
    return Measured(ids, statures, shapes)


def _summary(readings: Readings, cameras: Cameras, ground: Ground, model: BodyModel) -> _Summary:
    chains, poses = readings.chains(cameras.times), cameras.poses_at(readings.seen.frames)
    _, bodies, shapes = readings.unit_bodies(cameras.camera, model, poses[:, 2, :3])
    bodies = levelled(bodies, poses[:, 2, :3], ground.normal, ground.offset / poses[:, 2, 3])
    weights, typical = bodies.cues.size_std**-2, typical_rows(bodies, -bodies.sole @ ground.normal, chains)[1]
    means = (chains.mean(values, weights) for values in (shapes, readings.guesses.height))
    return _Summary(chains.ids[chains.starts], typical, chains.total(weights), *means)
