"""The search and the merging, on white rectangles, with a detector that has a real one's blind spots."""

import cv2
import numpy as np
import pytest

from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_intersection, box_iou, overlapping
from crowdmesh.perception.detect import find_people, search
from crowdmesh.perception.detect.detections import Detections, distinct, merged
from crowdmesh.perception.detect.tiles import fit_trend, tiles_over
from crowdmesh.perception.detect.views import SOFTMAX_THRESHOLDS
from crowdmesh.photo import open_photo


class Blobs:
    """It misses whoever is under 30 pixels tall, and is unsure of everyone when there are many."""

    thresholds = SOFTMAX_THRESHOLDS

    def __init__(self, unsure_from=21):
        self.pixels, self.unsure_from = [], unsure_from

    def __call__(self, pixels):
        self.pixels.append(pixels[..., 0].size)
        stats = cv2.connectedComponentsWithStats((pixels[..., 0] > 127).astype(np.uint8))[2][1:]
        stats = stats[stats[:, 3] >= 30]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) / (pixels.shape[1::-1] * 2)
        return boxes, np.full(len(boxes), 0.99 if len(boxes) < self.unsure_from else 0.5)


def standing(feet, heights):
    return np.rint(np.tile(feet, 2) + np.outer(heights, [-0.2, -1, 0.2, 0]))


def photo_of(boxes, width, height):
    pixels = np.zeros((height, width), np.uint8)
    for x0, y0, x1, y1 in boxes.astype(int):
        pixels[y0:y1, x0:x1] = 255
    return open_photo(pixels)


def receding_crowd(seed, width, height, count=80):
    random = np.random.default_rng(seed)
    heights = np.exp(random.uniform(np.log(30), np.log(600), count))
    feet = np.column_stack([random.uniform(200, width - 200, count), (0.3 + heights / 900) * height])
    boxes = standing(feet, heights * random.uniform(0.9, 1.1, count))
    apart = boxes + np.array([-30, -30, 30, 30])
    return boxes[~np.tril(box_intersection(apart[:, None], apart), -1).any(axis=1)]


def assert_everyone_once(found, truth):
    assert len(found) == len(truth)
    assert box_iou(truth[:, None], found).max(axis=1).min() > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_a_large_photo_gives_everyone_once_for_a_part_of_its_pixels(seed):
    truth, detector = receding_crowd(seed, 6000, 4000), Blobs()
    boxes, _ = find_people(photo_of(truth, 6000, 4000), detector)
    assert_everyone_once(boxes, truth)
    assert (np.diff(boxes[:, 0] + boxes[:, 2]) >= 0).all()
    assert sum(detector.pixels) < 0.5 * 6000 * 4000


def test_people_who_are_invisible_at_first_are_found():
    truth = standing(np.array([[700, 500], [3300, 2600]]), [110, 120])
    assert_everyone_once(find_people(photo_of(truth, 4000, 3000), Blobs())[0], truth)


def test_a_packed_crowd_is_split_until_it_is_sure():
    feet = np.stack(np.meshgrid(np.arange(60, 1600, 130), np.arange(160, 1000, 200)), axis=-1).reshape(-1, 2)
    truth = standing(feet, np.full(len(feet), 140))
    assert_everyone_once(find_people(photo_of(truth, 1600, 1000), Blobs())[0], truth)


def test_a_sea_of_heads_is_followed_as_far_as_it_goes():
    rows, y = [], 900.0
    while (width := 14 + (y - 300) / 11) > 14:
        rows += [[x, y - 1.2 * width, x + width, y] for x in np.arange(20, 900, 1.5 * width)]
        y -= 1.7 * width
    truth, detector = np.rint(rows), Blobs(unsure_from=8)
    photo = photo_of(truth, 2400, 1000)
    assert len(find_people(photo, detector)[0]) < 0.2 * len(truth)
    detector.pixels.clear()
    overlaps = box_iou(truth[:, None], find_people(photo, detector, uncertain=True)[0]) > 0.6
    assert overlaps.any(axis=1).mean() > 0.9
    assert overlaps.sum(axis=1).max() == 1
    assert sum(detector.pixels) < 5 * photo.width * photo.height  # Everywhere at the finest scale would be 30 times.


@pytest.mark.parametrize("count", [0, 1, 5])
def test_an_ordinary_photo_takes_one_look(count):
    truth = standing(np.column_stack([200 + 200 * np.arange(count), np.full(count, 720)]), np.full(count, 300))
    detector = Blobs()
    boxes, scores = find_people(photo_of(truth, 1280, 720), detector, uncertain=True)
    assert (boxes.shape, scores.shape, len(detector.pixels)) == ((count, 4), (count,), 1)
    assert boxes == pytest.approx(truth, abs=1.5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 2)])
def test_slivers_hold_nobody(shape):
    assert not len(find_people(open_photo(np.zeros(shape, np.uint8)), Blobs())[0])


def test_too_many_people_are_refused(monkeypatch):
    monkeypatch.setattr(search, "MAX_PEOPLE", 1)
    with pytest.raises(InputError, match="limit"):
        find_people(photo_of(standing(np.array([[100, 300], [300, 300]]), [200, 200]), 400, 400), Blobs())


def test_repeats_and_groups_go_but_a_carried_child_stays():
    left, right, child = [0, 0, 40, 100], [45, 0, 85, 100], [5, 20, 25, 55]
    repeat, upper_half, both = [2, 1, 41, 98], [45, 0, 85, 50], [0, 0, 86, 101]
    boxes, scores = np.array([left, right, child, repeat, upper_half, both], float), np.linspace(1, 0.8, 6)
    for order in (np.arange(6), np.arange(6)[::-1]):
        assert sorted(order[distinct(boxes[order], scores[order], 0.9)]) == [0, 1, 2]


def test_two_views_of_two_overlapping_people_give_two():
    boxes = np.array([[0, 0, 40, 100], [12, 0, 52, 100], [14, 2, 54, 102], [2, 2, 42, 102]], float)
    people = merged(
        Detections(boxes, np.full(4, 0.9), np.array([0, 0, 1, 1]), np.ones(4), *np.zeros((2, 4), bool)), 0.9
    )
    assert people.boxes == pytest.approx(np.array([[1, 1, 41, 101], [13, 1, 53, 101]]))


def test_the_sweep_finds_exactly_the_overlapping_pairs():
    random = np.random.default_rng(0)
    boxes = standing(random.uniform(0, 500, (100, 2)), random.uniform(10, 200, 100))
    expected = np.argwhere(np.triu(box_intersection(boxes[:, None], boxes), 1) > 0)
    assert sorted(map(sorted, np.transpose(overlapping(boxes)).tolist())) == expected.tolist()


def test_the_trend_ignores_seated_people():
    feet = np.random.default_rng(0).uniform([0, 400], [2000, 1000], (40, 2))
    heights = 0.4 * (feet[:, 1] - 300)
    trend = fit_trend(standing(feet, heights * np.where(np.arange(40) < 6, 0.5, 1)))
    assert trend(feet) == pytest.approx(heights, rel=0.06)


def test_each_wanted_box_is_whole_in_a_tile():
    boxes, size = receding_crowd(0, 6000, 4000), np.array([6000.0, 4000.0])
    tiles = tiles_over(boxes, size, 0.5)
    assert ((tiles >= 0) & (tiles <= np.tile(size, 2))).all()
    assert ((tiles[:, :2] <= boxes[:, None, :2]) & (tiles[:, 2:] >= boxes[:, None, 2:])).all(axis=2).any(axis=1).all()
