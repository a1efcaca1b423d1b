from functools import cache

import numpy as np
import pytest
from render_scenes import standing

from crowdmesh.body.skeleton import MIRRORED_KEYPOINTS, keypoint_pair, keypoint_similarity
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.perception.person.crops import TOKEN_COUNTS, Crop
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.observing import instance_mask, observations_of, read_boxes, read_labelled
from crowdmesh.perception.verification import verify
from crowdmesh.photo import open_photo
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.pictures import paint_crowd

CAMERA = Camera.centred(560, 400, 600.0)
GROUND = Ground(up_from_tilt(0.1, 0), 1.5)
LEGS = slice(13, None)
VISIBLE, HIDDEN, OUT_OF_FRAME = range(3)


def painted(bodies, seed=1):
    return paint_crowd(bodies, GROUND, CAMERA, np.random.default_rng(seed)), CAMERA.project(bodies.keypoints())


@cache
def crowd():
    """One person alone, and one behind a nearer one's shoulder."""
    return painted(standing([(-1.2, 4.5, 0), (0.5, 4.2, 0), (0.95, 5.2, 0)], CAMERA, GROUND).bodies)


def look(pixels, boxes):
    photo, boxes = open_photo(np.ascontiguousarray(pixels)), np.reshape(boxes, (-1, 4)).astype(float)
    readings = read_boxes(load_person_network(), photo, boxes)
    return observations_of(readings, boxes, np.ones(len(boxes)), (photo.width, photo.height))


def scores(seen, truth):
    return keypoint_similarity(seen.keypoints, truth, seen.boxes).mean(axis=1)


def verified(pixels, boxes, detector_scores):
    photo = open_photo(np.ascontiguousarray(pixels))
    return verify(load_person_network(), photo, np.array(boxes, float), np.array(detector_scores), likely=0.8)


@pytest.mark.parametrize("tokens", TOKEN_COUNTS)
def test_a_crop_holds_its_box_and_is_shaped_like_it(tokens):
    rng = np.random.default_rng(tokens)
    for box in np.cumsum(rng.uniform(20, 120, (20, 2, 2)), axis=1).reshape(-1, 4):
        crop = Crop.around(box, tokens)
        assert (crop.region[:2] < box[:2]).all() and (crop.region[2:] > box[2:]).all()
        assert crop.columns * crop.rows == tokens and crop.patch.max() < 1.26 * crop.patch.min()
        np.testing.assert_allclose(crop.to_photo(crop.from_photo(box[:2])), box[:2])
        inside = crop.marks(box, np.zeros((0, 2)))[:, 0].sum() * crop.patch.prod()
        assert inside == pytest.approx(np.prod(box[2:] - box[:2]), rel=1e-4)


def test_keypoints_match_the_truth_and_know_their_uncertainty():
    picture, pixels = crowd()
    seen = look(picture.pixels, picture.boxes)
    assert (scores(seen, pixels) > 0.85).all()
    assert seen.confidence.mean() == pytest.approx(scores(seen, pixels).mean(), abs=0.1)
    assert 0.75 < np.mean(np.linalg.norm(seen.keypoints - pixels, axis=-1) < 2 * seen.keypoint_std) < 1
    assert (abs(seen.evidence.head_top[:, 1] - picture.boxes[:, 1]) < 6).all()


def test_seated_people_are_read_with_their_knees_towards_the_camera():
    spots = np.array([(-1, 4, 0), (0, 4.5, 0), (1, 4, 0)])
    found, true = [], []
    for rng in map(np.random.default_rng, range(5)):
        bodies = arrange_people(GROUND, spots, np.full(3, 1.7), rng, "sit", np.array([0.6, 0, -0.6]))
        picture, pixels = painted(bodies)
        seen, knees = look(picture.pixels, picture.boxes), keypoint_pair("knee")
        assert scores(seen, pixels).mean() > 0.75
        found.extend(seen.evidence.depth[:, knees].mean(axis=1) * bodies.pelvis[:, 2] / CAMERA.fx)
        true.extend(bodies.keypoints()[:, knees, 2].mean(axis=1) - bodies.pelvis[:, 2])
    assert max(found) < 0
    assert abs(np.subtract(found, true)).mean() < 0.1


def test_neither_the_order_of_boxes_nor_the_number_of_threads_changes_anything(monkeypatch):
    picture, order = crowd()[0], np.array([2, 0, 1])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    seen = look(picture.pixels, picture.boxes)[order]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    shuffled = look(picture.pixels, picture.boxes[order])
    for first, second in zip(seen.columns(), shuffled.columns(), strict=True):
        assert first is seen.ids or np.array_equal(first, second)


def test_a_mirrored_photo_gives_mirrored_keypoints():
    picture, pixels = crowd()
    x0, y0, x1, y1 = picture.boxes[0]
    seen = look(picture.pixels[:, ::-1], [CAMERA.width - x1, y0, CAMERA.width - x0, y1])
    assert scores(seen, pixels[:1, MIRRORED_KEYPOINTS] * (-1, 1) + (CAMERA.width, 0)) > 0.85


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_body_is_read_at_any_turn(turns):
    picture, pixels = crowd()
    turn, turned = np.linalg.matrix_power([[0, -1], [1, 0]], turns), np.rot90(picture.pixels, turns)
    before, after = (np.array(each.shape[1::-1]) / 2 for each in (picture.pixels, turned))
    corners, truth = ((points - before) @ turn + after for points in (picture.boxes[0].reshape(2, 2), pixels[:1]))
    seen = look(turned, np.sort(corners, axis=0))
    assert scores(seen, truth) > 0.8
    assert seen.evidence.up[0] @ ((0, -1) @ turn) > 0.9 * np.linalg.norm(seen.evidence.up[0])


@pytest.mark.parametrize("state", [HIDDEN, OUT_OF_FRAME])
def test_legs_that_are_cut_off_have_a_place_but_are_not_believed(state):
    picture, pixels = crowd()
    waist = int(pixels[0, keypoint_pair("hip"), 1].mean()) - 10
    covered = np.where(np.arange(400)[:, None, None] < waist, picture.pixels, 90)
    seen = look(covered if state == HIDDEN else picture.pixels[:waist], [*picture.boxes[0, :3], waist])
    assert seen.confidence[0, LEGS].max() < 0.25
    assert seen.confidence[0, :7].min() > 0.5
    assert keypoint_similarity(seen.keypoints[0], pixels[0], picture.boxes[0])[:9].mean() > 0.75
    assert (seen.evidence.visibility[0, LEGS][:-1].argmax(axis=1) == state).all()
    assert (np.linalg.norm(seen.keypoints - pixels[0], axis=-1) < 3 * seen.keypoint_std)[0, LEGS].all()


def test_a_body_is_not_squeezed_into_a_bust():
    picture, pixels = painted(standing([(0, 2.6, 0)], CAMERA, GROUND).bodies)
    shoulders, hips = (pixels[0, keypoint_pair(part), 1].mean() for part in ("shoulder", "hip"))
    chest = int(shoulders + 0.3 * (hips - shoulders))
    across = np.flatnonzero((picture.person[:chest] == 0).any(axis=0))
    seen = look(picture.pixels[:chest], [across[0], picture.boxes[0, 1], across[-1], chest])
    assert keypoint_similarity(seen.keypoints[0], pixels[0], picture.boxes[0])[:7].mean() > 0.75
    assert seen.keypoints[0, keypoint_pair("hip"), 1].mean() == pytest.approx(hips, abs=0.3 * (hips - shoulders))


@pytest.mark.parametrize("shift", [(0, 0, 0, 0), (-40, -30, 20, 30), (0, 0, 0, -110)])
def test_two_boxes_of_one_person_give_one(shift):
    picture, _ = crowd()
    assert verified(picture.pixels, [picture.boxes[0] + shift, picture.boxes[0]], [0.95, 0.99])[0].tolist() == [1]


def test_one_box_given_twice_for_two_people_gives_both():
    picture, pixels = painted(standing([(0, 4, 0), (0.3, 4.4, 0)], CAMERA, GROUND).bodies)
    both = np.r_[picture.boxes[:, :2].min(axis=0), picture.boxes[:, 2:].max(axis=0)]
    _, readings = verified(picture.pixels, [both, both], [0.99, 0.9])
    similar = np.array([keypoint_similarity(each.points[:21], pixels, picture.boxes).mean(axis=1) for each in readings])
    assert sorted(similar.argmax(axis=1)) == [0, 1]
    assert similar.max(axis=1).min() > 0.65


def test_scenery_and_hands_are_dropped_and_a_doubted_person_is_kept():
    picture, pixels = crowd()
    hand = np.tile(pixels[0, keypoint_pair("wrist")[0]], 2) + np.array([-14, -20, 14, 26])
    boxes = [(10, 320, 60, 395), (240, 5, 300, 70), hand, picture.boxes[1]]
    assert verified(picture.pixels, boxes, [0.95, 0.95, 0.95, 0.5])[0].tolist() == [3]


def test_a_toe_on_the_other_foot_is_not_believed():
    picture, pixels = crowd()
    photo, boxes = open_photo(picture.pixels), picture.boxes[:1]
    [reading] = read_boxes(load_person_network(), photo, boxes)
    left, right = keypoint_pair("toe")
    reading.points[left] = pixels[0, right]
    confidence = observations_of([reading], boxes, np.ones(1), (photo.width, photo.height)).confidence[0]
    assert confidence[left] < 0.3 and confidence[right] > 0.7


def test_degenerate_boxes_give_finite_numbers():
    boxes = [(10, 10, 14, 20), (5, 5, 5, 90), (-90, -90, -10, -10), (300, 10, 400, 90), (7, 7, 7, 7)]
    seen = look(np.full((200, 200, 3), 120, np.uint8), boxes)
    assert all(np.isfinite(column).all() for column in seen.columns())
    assert look(np.zeros((30, 40, 3), np.uint8), []).keypoints.shape == (0, 21, 2)


@pytest.mark.parametrize("step", [1, 2])
def test_masks_cover_each_person(step):
    picture, pixels = crowd()
    people = Observations(picture.boxes, np.ones(3), np.ones(3, bool), pixels, np.ones((3, 21)))
    truth, photo = picture.person[::step, ::step], open_photo(picture.pixels)
    mask = instance_mask(read_labelled(load_person_network(), photo, people), photo, truth.shape[::-1])
    for person in range(3):
        assert ((mask == person) & (truth == person)).sum() > 0.75 * ((mask == person) | (truth == person)).sum()


@pytest.mark.parametrize("content", [b"", b"text" * 9])
def test_a_wrong_file_of_weights_is_named(tmp_path, content):
    (tmp_path / "mine.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.safetensors: cannot be read as weights"):
        load_person_network(tmp_path / "mine.safetensors")
