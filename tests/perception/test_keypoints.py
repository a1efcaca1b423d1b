from dataclasses import fields
from functools import cache

import numpy as np
import pytest
from render_scenes import standing

from crowdmesh.body.skeleton import MIRRORED_KEYPOINTS, keypoint_pair
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.perception.keypoints import instance_mask, observe
from crowdmesh.perception.keypoints.skeletons import similarity
from crowdmesh.perception.store import fetch
from crowdmesh.photo import open_photo
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.pictures import paint_crowd

CAMERA = Camera.centred(560, 400, 600.0)
GROUND = Ground(up_from_tilt(0.1, 0), 1.5)
LEGS = slice(13, None)


@cache
def crowd():
    """One person alone, one behind a nearer one's shoulder, and their true keypoints in metres and in pixels."""
    bodies = standing([(-1.2, 4.5, 0), (0.5, 4.2, 0), (0.95, 5.2, 0)], CAMERA, GROUND).bodies
    picture = paint_crowd(bodies, GROUND, CAMERA, np.random.default_rng(1))
    return picture, bodies.keypoints() - bodies.pelvis[:, None], CAMERA.project(bodies.keypoints())


def look(pixels, boxes, **options):
    boxes = np.reshape(boxes, (-1, 4))
    return observe(open_photo(np.ascontiguousarray(pixels)), boxes, np.ones(len(boxes)), **options)


def scores(seen, truth):
    return np.array([similarity(*row).mean() for row in zip(seen.keypoints, truth, seen.boxes, strict=True)])


def hint_error(seen, truth):
    return np.linalg.norm(seen.hints - truth, axis=-1).mean()


def test_keypoints_and_hints_match_the_truth():
    picture, metres, pixels = crowd()
    seen = look(picture.pixels, picture.boxes)
    assert (scores(seen, pixels) > 0.8).all()
    assert seen.confidence.mean() == pytest.approx(scores(seen, pixels).mean(), abs=0.15)
    assert hint_error(seen, metres) < 0.2


def test_seated_people_are_read():
    rng = np.random.default_rng(0)
    spots = np.array([(-1, 4, 0), (0, 4.5, 0), (1, 4, 0)])
    bodies = arrange_people(GROUND, spots, np.full(3, 1.7), rng, "sit", np.array([0.6, 0, -0.6]))
    picture = paint_crowd(bodies, GROUND, CAMERA, rng)
    assert scores(look(picture.pixels, picture.boxes), CAMERA.project(bodies.keypoints())).mean() > 0.7


def test_neither_the_order_of_boxes_nor_the_number_of_threads_changes_anything(monkeypatch):
    picture, _, _ = crowd()
    order = np.array([2, 0, 1])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    seen = look(picture.pixels, picture.boxes)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    shuffled = look(picture.pixels, picture.boxes[order])
    for field in fields(seen):
        np.testing.assert_array_equal(getattr(seen[order], field.name), getattr(shuffled, field.name))


def test_a_mirrored_photo_gives_mirrored_keypoints_and_hints():
    picture, metres, pixels = crowd()
    x0, y0, x1, y1 = picture.boxes[0]
    seen = look(picture.pixels[:, ::-1], [CAMERA.width - x1, y0, CAMERA.width - x0, y1])
    assert scores(seen, pixels[:1, MIRRORED_KEYPOINTS] * (-1, 1) + (CAMERA.width, 0)) > 0.8
    assert hint_error(seen, metres[:1, MIRRORED_KEYPOINTS] * (-1, 1, 1)) < 0.2


@pytest.mark.parametrize("turns", [1, 3])
def test_someone_lying_down_is_read_and_the_hints_lie_too(turns):
    picture, metres, pixels = crowd()
    turn = np.linalg.matrix_power([[0, -1, 0], [1, 0, 0], [0, 0, 1]], turns)
    half = np.array([CAMERA.width, CAMERA.height]) / 2
    corners, truth = (
        (points - half) @ turn[:2, :2] + half[::-1] for points in (picture.boxes[0].reshape(2, 2), pixels[:1])
    )
    seen = look(np.rot90(picture.pixels, turns), np.sort(corners, axis=0))
    assert scores(seen, truth) > 0.8
    assert hint_error(seen, metres[:1] @ turn) < 0.2


@pytest.mark.parametrize("by_the_frame", [True, False])
def test_legs_that_are_cut_off_are_not_believed(by_the_frame):
    picture, _, pixels = crowd()
    waist = int(pixels[0, keypoint_pair("hip"), 1].mean()) - 10
    cut = (
        picture.pixels[:waist] if by_the_frame else np.where(np.arange(400)[:, None, None] < waist, picture.pixels, 90)
    )
    seen = look(cut, [*picture.boxes[0, :3], waist])
    assert seen.confidence[0, LEGS].max() < 0.25
    assert seen.confidence[0, :7].min() > 0.5
    assert similarity(seen.keypoints[0], pixels[0], picture.boxes[0])[:9].mean() > 0.75
    if by_the_frame:
        assert not seen.confidence[seen.keypoints[..., 1] > waist].any()


def test_a_body_is_not_squeezed_into_a_bust():
    bodies = standing([(0, 2.6, 0)], CAMERA, GROUND).bodies
    picture, pixels = paint_crowd(bodies, GROUND, CAMERA, np.random.default_rng(1)), CAMERA.project(bodies.keypoints())
    shoulders, hips = (pixels[0, keypoint_pair(part), 1].mean() for part in ("shoulder", "hip"))
    chest = int(shoulders + 0.3 * (hips - shoulders))
    across = np.flatnonzero((picture.person[:chest] == 0).any(axis=0))
    seen = look(picture.pixels[:chest], [across[0], picture.boxes[0, 1], across[-1], chest])
    assert similarity(seen.keypoints[0], pixels[0], picture.boxes[0])[:7].mean() > 0.75
    assert seen.keypoints[0, keypoint_pair("hip"), 1].mean() == pytest.approx(hips, abs=0.3 * (hips - shoulders))


@pytest.mark.parametrize("shift", [(0, 0, 0, 0), (-40, -30, 20, 30)])
def test_two_boxes_never_share_a_skeleton(shift):
    picture, _, pixels = crowd()
    seen = look(picture.pixels, [picture.boxes[0], picture.boxes[0] + shift])
    assert scores(seen[:1], pixels[:1]) > 0.8
    assert seen.confidence[1] @ similarity(seen.keypoints[1], pixels[0], picture.boxes[0]) < 1


def test_boxes_without_a_readable_person_have_no_keypoints():
    boxes = [(10, 10, 14, 20), (5, 5, 5, 90), (-90, -90, -10, -10), (300, 10, 400, 90), (120, 10, 160, 110)]
    seen = look(np.full((200, 200, 3), 120, np.uint8), boxes)
    np.testing.assert_array_equal(seen.boxes, boxes)
    assert not seen.confidence.any()
    assert not seen.hints.any()
    assert np.isfinite(seen.keypoints).all()


def test_nobody():
    photo = open_photo(np.zeros((30, 40, 3), np.uint8))
    assert observe(photo, np.zeros((0, 4)), np.zeros(0)).keypoints.shape == (0, 21, 2)
    np.testing.assert_array_equal(instance_mask(photo, np.zeros((0, 4)), (8, 6)), np.full((6, 8), -1))


@pytest.mark.parametrize("step", [1, 2])
def test_masks_cover_each_person(step):
    picture, _, _ = crowd()
    truth = picture.person[::step, ::step]
    mask = instance_mask(open_photo(picture.pixels), picture.boxes, truth.shape[::-1])
    for person in range(3):
        assert ((mask == person) & (truth == person)).sum() > 0.75 * ((mask == person) | (truth == person)).sum()


def test_a_tflite_file_replaces_the_default_models():
    picture, _, pixels = crowd()
    seen = look(picture.pixels, picture.boxes[0], pose=fetch("blazepose-heavy"))
    assert scores(seen, pixels[:1]) > 0.8
    assert not np.array_equal(seen.keypoints, look(picture.pixels, picture.boxes[0]).keypoints)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"", "not a Blaze"), (b"text" * 9, "not a Blaze")]
)
def test_a_wrong_tflite_file_is_named(tmp_path, capfd, content, cause):
    path = tmp_path / "pose.tflite"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"pose.tflite: {cause}"):
        look(np.zeros((9, 9, 3), np.uint8), [], pose=path)
    assert not capfd.readouterr().err
