"""The background tracker, on windows that move over random pictures."""

from functools import cache

import cv2
import numpy as np
import pytest

from crowdmesh.tracking.camera import BackgroundTracker

WIDTH, HEIGHT, FPS = 320, 200, 25
NOBODY = np.zeros((0, 4))


@cache
def picture(seed):
    rng = np.random.default_rng(seed)
    layers = [cv2.GaussianBlur(rng.normal(size=(400, 1400)), (0, 0), blur) * blur for blur in (1.5, 4, 10)]
    return (120 + 70 * sum(layers)).astype(np.float32)


def view(seed=0, x=0.0, y=0.0, zoom=1.0):
    return cv2.warpAffine(picture(seed), np.array([[zoom, 0, -20 - x], [0, zoom, -20 - y]]), (WIDTH, HEIGHT))


def track(frames, boxes=NOBODY, fps=FPS):
    """The steps, and the last shot's features. The full size is twice the pictures'."""
    steps, tracker = [], BackgroundTracker((2 * WIDTH, 2 * HEIGHT))
    for index, frame in enumerate(frames):
        steps.append(tracker.step(frame.clip(0, 255).astype(np.uint8), index / fps, boxes))
        if steps[-1].cut:
            tracker = BackgroundTracker((2 * WIDTH, 2 * HEIGHT))
    return steps, tracker.features()


def cuts(frames, fps=FPS):
    return [index for index, step in enumerate(track(frames, fps=fps)[0]) if step.cut]


def captioned(frame):
    return cv2.putText(frame.clip(0, 255).astype(np.uint8), "NEWS AT TEN", (20, 185), 0, 1.0, 255, 2)


def covered(frame, edge, cover):
    columns = np.arange(WIDTH)
    return np.where((columns < edge) & (columns > edge - 1.5 * WIDTH), np.roll(cover, edge, axis=1), frame)


@pytest.mark.parametrize("fps", [7, 240])
def test_homographies_and_features_follow_a_pan(fps):
    steps, features = track([view(x=3.3 * frame, y=0.7 * frame) for frame in range(13)], fps=fps)
    corner = np.linalg.multi_dot([step.homography for step in steps[::-1]]) @ (300, 200, 1)
    shift = np.array([6.6, 1.4])
    np.testing.assert_allclose(corner[:2] / corner[2], (300, 200) - 12 * shift, atol=0.5)
    first, last = features[features.frames == 0], features[features.frames == 12]
    _, old, new = np.intersect1d(first.ids, last.ids, return_indices=True)
    assert len(old) > 100
    assert np.median(np.abs(last.pixels[new] - first.pixels[old] + 12 * shift)) < 0.2


def test_people_have_no_features_and_a_still_camera_stores_few_frames():
    _, features = track([view()] * 30, boxes=np.array([[100.0, 0, 300, 400]]))
    assert not ((features.pixels[:, 0] > 100) & (features.pixels[:, 0] < 300)).any()
    assert {0, 29} <= set(features.frames.tolist())
    assert len(set(features.frames.tolist())) < 6


@pytest.mark.parametrize("fps", [25, 120])
@pytest.mark.parametrize("other", [{"seed": 1}, {"x": 110}, {"zoom": 1.4}])
def test_a_cut_is_found_at_its_frame_under_a_caption(other, fps):
    assert cuts([captioned(view())] * 14 + [captioned(view(**other))] * 4, fps) == [14]


def test_a_cut_is_found_when_people_fill_the_picture():
    steps, features = track([view()] * 6 + [view(1)] * 3, boxes=np.array([[0.0, 0, 640, 400]]))
    assert [index for index, step in enumerate(steps) if step.cut] == [6]
    assert not len(features)


@pytest.mark.parametrize("length", [4, 25])
def test_a_dissolve_and_a_fade_are_one_cut_each(length):
    shares = ((np.arange(length + 16) - 8) / length).clip(0, 1).tolist()
    for frames in (
        [view() * (1 - share) + view(1) * share for share in shares],
        [view(int(share > 0.5)) * max(abs(2.2 * share - 1.1) - 0.1, 0) for share in shares],
    ):
        (cut,) = cuts(frames)
        assert 8 < cut <= 12 + length


WITHIN_A_SHOT = {
    "flash": lambda at: view(x=at) * (2 if at == 8 else 1) + (40 if at == 8 else 0),
    "white frame": lambda at: view(x=at) + (255 if at == 8 else 0),
    "exposure": lambda at: view(x=at) * (0.35 if at > 8 else 1),
    "fast pan": lambda at: cv2.blur(view(x=6 * max(at - 7, 0) ** 2), (1 + 3 * max(at - 7, 0), 1)),
    "dark coat": lambda at: covered(view(), 70 * (at - 6), np.full((HEIGHT, WIDTH), 10)),
    "patterned coat": lambda at: covered(view(), 70 * (at - 6), view(1)),
    "wall": lambda at: covered(view(x=-30 * at + 600), 30 * at, np.full((HEIGHT, WIDTH), 150)),
}


@pytest.mark.parametrize("change", WITHIN_A_SHOT)
def test_no_cut_within_a_shot(change):
    assert cuts([WITHIN_A_SHOT[change](at) for at in range(20)]) == []


@pytest.mark.parametrize("shape", [(1, 1), (12, 200), (20, 20)])
def test_pictures_too_small_for_features_have_no_cuts(shape):
    assert cuts([view(x=at)[: shape[0], : shape[1]] for at in range(4)]) == []
