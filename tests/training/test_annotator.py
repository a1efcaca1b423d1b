from dataclasses import replace

import numpy as np
import pytest
import torch

from crowdmesh.body.model import mannequin
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.relation.architecture import shipped_network
from crowdmesh.relation.fit import Estimate
from crowdmesh.relation.guesses import bodies_in_camera
from crowdmesh.relation.network import predict
from crowdmesh.relation.recovery import nearest_neighbours
from crowdmesh.relation.views import view_people
from crowdmesh.render.raster import DepthBuffer
from crowdmesh.scene.reconstruction import SUPPORTS, Places, Reconstruction
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.training.annotator import annotate as annotate_all
from crowdmesh.training.ordering import find_overlaps, ordering_loss

CAMERA = Camera.centred(320, 240, 400.0)
GROUND = Ground(up_from_tilt(0.1, 0.0), 1.5)
FACES = mannequin().coarse.faces
QUICK = {"steps": 30, "learning_rate": 1e-4}


def annotate(scene, observations, network, masks=None, **options):
    return annotate_all([(scene, observations, masks)], network, **options)[0]


def people(*spots):
    count = len(spots)
    return arrange_people(
        GROUND, np.array(spots), np.full(count, 1.7), np.random.default_rng(0), "stand", np.zeros(count)
    )


def seen(bodies):
    count, points = len(bodies), CAMERA.project(bodies.keypoints())
    boxes = box_around(CAMERA.project(bodies.outline()))
    return Observations(boxes, np.ones(count), np.ones(count, bool), points, np.full((count, 21), 0.95))


def masks_of(bodies):
    masks = np.full((CAMERA.height, CAMERA.width), -1)
    for fragments in DepthBuffer(CAMERA).draw(bodies.vertices("coarse"), FACES):
        masks.ravel()[fragments.pixel] = fragments.mesh
    return masks


def scene_of(bodies, levels=0.0):
    count, levels = len(bodies), np.broadcast_to(levels, len(bodies))
    position = bodies.pelvis - (GROUND.elevation(bodies.pelvis) - levels)[:, None] * GROUND.normal
    support = np.where(levels > 0, SUPPORTS.index("raised"), SUPPORTS.index("ground"))
    places, ones = Places(position, np.ones(count), np.ones(count), support), np.ones(count)
    return Reconstruction(CAMERA, GROUND, bodies, places, seen(bodies).boxes, ones, np.arange(count), ones > 0)


def slid(bodies, factors):
    """The same picture, from other distances."""
    return replace(bodies, height=bodies.height * factors, pelvis=bodies.pelvis * np.array(factors)[:, None])


def soles(bodies):
    return GROUND.elevation(bodies.outline()).min(axis=1)


def test_tuning_improves_on_the_first_prediction():
    truth = people((-1.2, 5.0, 0), (0, 6.0, 0), (1.3, 5.5, 0))
    views = view_people(seen(truth), CAMERA)
    raw = predict(shipped_network(), views, nearest_neighbours(views))
    first = bodies_in_camera(Estimate(raw.root, raw.angles, raw.place, raw.shape), raw.height, views, mannequin())
    first = slid(first, truth.height / first.height * (1.05, 0.95, 1))
    tuned = annotate(scene_of(first), seen(truth), shipped_network(), **QUICK).bodies

    def errors(bodies):
        pixels = CAMERA.project(bodies.keypoints()) - seen(truth).keypoints
        return np.array(
            [np.linalg.norm(part, axis=-1).mean() for part in (pixels, bodies.keypoints() - truth.keypoints())]
        )

    assert (errors(tuned) < 0.85 * errors(first)).all()


def test_the_depth_term_repairs_a_swapped_pair():
    truth = people((0, 5.0, 0), (0.2, 5.4, 0))
    swapped = slid(truth, (5.35 / 5, 5.05 / 5.4))
    # Each is taken to be on a level of their own, so that the crowd loss cannot tell.
    scene = scene_of(swapped, soles(swapped))
    without, ordered = (
        np.diff(annotate(scene, seen(truth), shipped_network(), masks, **QUICK).bodies.pelvis[:, 2])
        for masks in (None, masks_of(truth))
    )
    assert without < -0.15
    assert ordered > 0.05


def test_people_on_several_levels_stay_on_them():
    levels = np.array([0, 0, 0.6, 1.2])
    truth = people(*np.c_[[-1.5, -0.5, 0.5, 1.5], [6, 6, 7, 8], levels])
    tuned = annotate(scene_of(truth, levels), seen(truth), shipped_network(), **QUICK)
    np.testing.assert_allclose(soles(tuned.bodies), levels, atol=0.03)
    np.testing.assert_allclose(GROUND.elevation(tuned.places.position), levels, atol=0.03)


def test_a_photos_result_does_not_depend_on_those_tuned_with_it():
    def photo(*spots):
        truth = people(*spots)
        return scene_of(slid(truth, [1.07, 0.93, 1][: len(truth)])), seen(truth), masks_of(truth)

    pair, others = photo((0, 5.0, 0), (0.2, 5.4, 0)), [photo((x, 6, 0), (0.1, 6.5, 0), (1, 5, 0)) for x in (-0.1, 0.3)]
    first, second = (annotate_all([other, pair], shipped_network(), **QUICK)[1].bodies for other in others)
    assert abs(first.pelvis - pair[0].bodies.pelvis).max() > 0.05
    np.testing.assert_allclose(first.keypoints(), second.keypoints(), atol=2e-3)


def ordering(bodies, masks):
    vertices = bodies.vertices("coarse")
    depths = torch.tensor(vertices[..., 2], requires_grad=True)
    loss = ordering_loss(depths, find_overlaps(vertices, FACES, CAMERA, masks))
    loss.backward()
    return loss.item(), depths.grad.sum(dim=1).numpy()


@pytest.mark.parametrize("stride", [1, 2])
def test_the_depth_term_acts_only_on_the_wrong_order(stride):
    truth = people((0, 5.0, 0), (0.2, 6, 0), (1.5, 5, 0))
    masks = masks_of(truth)[::stride, ::stride]
    assert ordering(truth, masks)[0] == 0
    gradient = ordering(slid(truth, (1.2, 5 / 6, 1)), masks)[1]
    np.testing.assert_array_equal(np.sign(gradient), (1, -1, 0))


def test_a_mask_that_is_a_little_off_does_not_pull_far_people_together():
    truth = people((0, 5.0, 0), (0.3, 12, 0))
    assert ordering(truth, np.roll(masks_of(truth), -2, axis=1))[0] == 0
