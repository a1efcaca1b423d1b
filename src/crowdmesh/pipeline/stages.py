"""The order of the stages for one photo.

Stages are imported where they start, so that a run pays only for those that it uses.
"""

from __future__ import annotations

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crowdmesh.arrays import Bools, Floats, Pixels
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.result import Relations, Scene
from crowdmesh.pipeline.settings import Location, Settings
from crowdmesh.readers.names import portable
from crowdmesh.scene.records import Observations

if TYPE_CHECKING:
    from crowdmesh.body.model import BodyModel
    from crowdmesh.perception.depth import DepthMap
    from crowdmesh.photo import Photo
    from crowdmesh.placement.depth import Skeletons
    from crowdmesh.placement.scene_cues import SceneCue
    from crowdmesh.readers.keypoints import ImageRecord
    from crowdmesh.relation.architecture import Network

_LINE_PIXELS = 1024
_KEPT_SIDE_PX, _KEPT_PERSON_PX = (2048, 4096), 100


def solve_scene(photo: Photo | None, record: ImageRecord | None, settings: Settings) -> Scene:
    """The scene in a photo, in a record of keypoints, or in both."""
    from crowdmesh.placement import place_bodies
    from crowdmesh.relation import recover_bodies, second_look

    name = photo.name if photo else portable(record.name or "").name if record else ""
    if photo and record and record.size and record.size != (photo.width, photo.height):
        sizes = f"{record.size[0]}×{record.size[1]} pixels, but the photo is {photo.width}×{photo.height}"
        raise InputError(record.source, f"the keypoints are for {sizes}")
    camera = inputs.choose_camera(settings, photo, record.size if record else None)
    known, network = settings.known(), network_in(settings.weights)
    model = _trained_body(network, settings)
    if settings.uses_depth:
        depth, mask = inputs.depth_map(settings, photo, camera), inputs.ground_mask(settings, photo, camera)

    if record:
        observations = record.observations[np.lexsort((record.observations.boxes[:, 1], _middles(record.observations)))]
        boxes = observations.boxes
    else:
        from crowdmesh.perception.detect import find_people
        from crowdmesh.perception.keypoints import observe

        assert photo
        detector = None if settings.detector is None else os.fspath(settings.detector)
        boxes, scores = find_people(photo, detector, settings.device)

    with ThreadPoolExecutor(1) as aside:
        lines, pixels = aside.submit(line_cues, photo, camera, boxes), aside.submit(_kept_pixels, photo, boxes)
        if photo and not record:
            observations = observe(photo, boxes, scores, settings.pose, settings.device)
        appearance = _appearance(network, photo, boxes)
        recovery = recover_bodies(observations, camera, network, appearance, model)
        cues = lines.result()

    if settings.uses_depth:
        cues += depth_cues(depth, mask, camera, recovery.bodies, boxes)
    placed = place_bodies(
        recovery.bodies,
        recovery.cues,
        observations,
        camera,
        use_ground=settings.ground != "none",
        scene_cues=cues,
        known=known,
        look_again=second_look(observations, network, appearance, model),
    )
    return Scene(
        camera=placed.camera,
        ground=placed.ground,
        bodies=placed.bodies,
        places=placed.places,
        boxes=boxes,
        scores=observations.scores,
        groups=recovery.groups,
        has_keypoints=np.any(observations.confidence > 0, axis=1),
        image=name,
        pixels=pixels.result(),
        relations=Relations(
            recovery.nodes, [(edges.members, edges.collectiveness) for edges in recovery.hyperedges.values()]
        ),
        image_id=(int(record.image_id) if record.image_id.isdecimal() else record.image_id) if record else None,
    )


def network_in(weights: Location | None) -> Network:
    """Each file is read once, until it changes."""
    from crowdmesh.relation.architecture import shipped_network

    if weights is None:
        return shipped_network()
    if not Path(weights).is_file():
        raise InputError(weights, "no such file of weights")
    status = Path(weights).stat()
    return _network(Path(weights), (status.st_ino, status.st_mtime_ns))


@lru_cache(2)
def _network(path: Path, _version: object) -> Network:
    from crowdmesh.relation.architecture import load_network

    return load_network(path)


def _trained_body(network: Network, settings: Settings) -> BodyModel | None:
    if "body" not in network.notes:
        return None
    if settings.body is None:
        raise InputError(settings.weights, "these weights were trained on SMPL, and need that model given as body")
    from crowdmesh.readers.smpl import read_smpl

    return read_smpl(Path(settings.body))


def _appearance(network: Network, photo: Photo | None, boxes: Floats) -> Floats | None:
    if not network.architecture.appearance_size:
        return None
    if photo is None:
        raise InputError("weights", "they have an image encoder, and so need the photo")
    try:
        from crowdmesh.training.appearance import appearance_features
    except ImportError as error:
        raise CrowdmeshError("these weights need the torch extra: in the checkout, pip install '.[torch]'") from error
    features: Floats = appearance_features(network, photo, boxes)
    return features


def line_cues(photo: Photo | None, camera: Camera, boxes: Floats) -> list[SceneCue]:
    if photo is None or not len(boxes):
        return []
    from crowdmesh.placement.lines import line_cue

    cue = line_cue(photo.overview(_LINE_PIXELS), camera, boxes)
    return [cue] if cue else []


def depth_cues(depth: DepthMap, mask: Bools | None, camera: Camera, bodies: Skeletons, boxes: Floats) -> list[SceneCue]:
    from crowdmesh.placement.depth import depth_cue

    cue = depth_cue(depth, mask, camera, bodies, boxes)
    if cue is None and len(boxes):
        logging.getLogger("crowdmesh").warning("a depth map shows too little ground, and is not used")
    return [cue] if cue else []


def _middles(observations: Observations) -> Floats:
    return observations.boxes[:, 0] + observations.boxes[:, 2]


def _kept_pixels(photo: Photo | None, boxes: Floats) -> Pixels | None:
    """A copy for the pictures, larger where the people are small."""
    if photo is None:
        return None
    person_px = np.median(boxes[:, 3] - boxes[:, 1]).clip(1) if len(boxes) else np.inf
    side = np.clip(max(photo.width, photo.height) * _KEPT_PERSON_PX / person_px, *_KEPT_SIDE_PX)
    return photo.overview(int(side)).copy()
