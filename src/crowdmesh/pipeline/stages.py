"""The order of the stages for one photo."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress

import numpy as np

from crowdmesh.arrays import Bools, Floats, Pixels
from crowdmesh.calibration import calibrate, ground_cues
from crowdmesh.calibration.depth import Skeletons, depth_cue
from crowdmesh.calibration.lines import line_cue
from crowdmesh.calibration.scene_cues import SceneCue
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import left_to_right
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood import people_from_bodies
from crowdmesh.perception.depth import DepthMap
from crowdmesh.perception.orientation import quarter_turns
from crowdmesh.perception.people import Models, perceive
from crowdmesh.perception.stored_resnet import resnet_features
from crowdmesh.photo import Photo
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.result import Relations, Scene
from crowdmesh.pipeline.selection import for_kept, kept_people
from crowdmesh.pipeline.settings import IN_PIXELS, Settings
from crowdmesh.placement import place_mannequins
from crowdmesh.placement.groups import find_groups
from crowdmesh.readers.keypoints import ImageRecord
from crowdmesh.readers.names import portable
from crowdmesh.relation import recover_bodies, recover_on_ground
from crowdmesh.relation.architecture import Network
from crowdmesh.scene.records import Observations
from crowdmesh.threads import single_threaded_blas

_LINE_PIXELS = 1024
_KEPT_SIDE_PX, _KEPT_PERSON_PX = (2048, 4096), 100


@single_threaded_blas()
def solve_scene(photo: Photo | None, record: ImageRecord | None, settings: Settings) -> Scene:
    """The scene in a photo, in a record of keypoints, or in both. With `settings.boxes`, the record holds those."""
    if settings.turn:
        if photo is None:
            raise InputError("turn", "there is no photo to turn")
        photo = photo.turned(settings.turn // 90)
    calibration = inputs.given_calibration(settings)
    camera = inputs.choose_camera(settings, photo, record.size if record else None, calibration)
    constraints, network = inputs.constraints(settings), inputs.network_in(settings.weights)
    model = inputs.trained_body(network, settings)
    if settings.uses_depth:
        depth, mask = inputs.depth_map(settings, photo, camera), inputs.ground_mask(settings, photo, camera)

    everyone, ids = _everyone(photo, record and record.for_photo((camera.width, camera.height)), settings)
    if photo and not record and settings.turn is None and (turn := _missing_turn(photo, everyone, settings)):
        return solve_scene(photo, None, replace(settings, turn=turn))
    kept = kept_people(everyone, camera, settings)
    observations, constraints = _with_stored_resnet(everyone[kept], network, photo), for_kept(constraints, kept)
    boxes = observations.boxes

    with ThreadPoolExecutor(1) as aside:
        lines = aside.submit(line_cues, None if calibration else photo, camera, everyone.boxes)
        pixels = aside.submit(_kept_pixels, photo, boxes)
        recovery = recover_bodies(observations, camera, network, model)
        scene_cues = lines.result()
    if settings.uses_depth:
        scene_cues += depth_cues(depth, mask, camera, recovery.bodies, boxes)

    people = people_from_bodies(recovery.bodies, recovery.cues, observations, camera, constraints)
    calibration = calibration or calibrate(
        people, camera, scene_cues, constraints, use_ground=settings.ground != "none"
    )

    if network.heeds_ground and calibration.ground and len(people):
        camera, ground = calibration.camera, ground_cues(calibration, people)
        recovery = recover_on_ground(recovery, observations, camera, ground, network, model)
        people = people_from_bodies(recovery.bodies, recovery.cues, observations, camera, constraints)

    placed = place_mannequins(recovery.bodies, people, calibration)
    return Scene(
        camera=calibration.camera,
        ground=calibration.ground,
        bodies=placed.bodies,
        places=placed.places,
        boxes=boxes,
        scores=observations.scores,
        groups=find_groups(placed.places.position, recovery.alike),
        has_keypoints=np.any(observations.confidence > 0, axis=1),
        image=photo.name if photo else portable(record.name or "").name if record else "",
        turn=settings.turn or 0,
        calibration=calibration,
        numbers=observations.ids,
        ids=tuple(compress(ids, kept)),
        observations=observations,
        pixels=pixels.result(),
        relations=Relations(
            recovery.nodes, [(edges.members, edges.collectiveness) for edges in recovery.hyperedges.values()]
        ),
        image_id=_image_id(record) if record and (settings.boxes is None or record.size) else None,
    )


def _everyone(
    photo: Photo | None, record: ImageRecord | None, settings: Settings
) -> tuple[Observations, list[int | str]]:
    """Numbered from left to right, and the ids that the record has for them."""
    if record is None:
        assert photo
        return perceive(photo, settings.detector, settings.pose, settings.device), []
    order = left_to_right(record.observations.boxes)
    seen = replace(record.observations[order], ids=np.arange(len(order)))
    if settings.boxes is not None:
        assert photo
        seen = perceive(photo, None, settings.pose, settings.device, seen.boxes)
    return seen, [record.ids[row] for row in order] if record.ids else []


def _missing_turn(photo: Photo, people: Observations, settings: Settings) -> int:
    """The degrees clockwise that would set the photo upright."""
    turn = 90 * quarter_turns(Models(settings.detector, settings.pose, settings.device).network, photo, people)
    if turn and (given := settings.given(*IN_PIXELS)):
        remedy = f"give a turn of {turn} and the {given[0]} for the upright photo, or a turn of 0"
        raise InputError(photo.name, f"it seems to be {'upside down' if turn == 180 else 'on its side'}; {remedy}")
    return turn


def _image_id(record: ImageRecord) -> int | str:
    return int(record.image_id) if record.image_id.isdecimal() else record.image_id


def _with_stored_resnet(observations: Observations, network: Network, photo: Photo | None) -> Observations:
    if "backbone" not in network.notes:
        return observations
    if photo is None:
        raise InputError("weights", "they have an image encoder, and so need the photo")
    features = resnet_features(network.weights, network.notes["backbone"], photo, observations.boxes)
    return replace(observations, evidence=replace(observations.evidence, feature=features))


def line_cues(photo: Photo | None, camera: Camera, boxes: Floats) -> list[SceneCue]:
    if photo is None or not len(boxes):
        return []
    cue = line_cue(photo.overview(_LINE_PIXELS), camera, boxes)
    return [cue] if cue else []


def depth_cues(depth: DepthMap, mask: Bools | None, camera: Camera, bodies: Skeletons, boxes: Floats) -> list[SceneCue]:
    cue = depth_cue(depth, mask, camera, bodies, boxes)
    if cue is None and len(boxes):
        logging.getLogger("crowdmesh").warning("a depth map shows too little ground, and is not used")
    return [cue] if cue else []


def _kept_pixels(photo: Photo | None, boxes: Floats) -> Pixels | None:
    """A copy for the pictures, larger where the people are small."""
    if photo is None:
        return None
    person_px = np.median(boxes[:, 3] - boxes[:, 1]).clip(1) if len(boxes) else np.inf
    side = np.clip(max(photo.width, photo.height) * _KEPT_PERSON_PX / person_px, *_KEPT_SIDE_PX)
    return photo.overview(int(side)).copy()
