import numpy as np
import pytest

from crowdmesh.perception.keypoints.crops import MASK_PX, Crop, cut, mask_over_box, moved_mask
from crowdmesh.perception.keypoints.skeletons import bump, peaks
from crowdmesh.photo import open_photo

BOX = np.array([20.3, 10.6, 81.0, 110.2])
SPOT = np.array([41.5, 70.5])


def centroid(weights):
    return np.array([np.average(axis + 0.5, weights=weights) for axis in np.indices(weights.shape)[::-1]])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("side", "angle"), [(130, 0), (200, 0.7), (400, -2)])
def test_a_spot_keeps_its_place_in_crops_and_masks(side, angle, mirrored):
    crop = Crop(np.array([50.0, 62.0]), side, angle, mirrored)
    picture = cut(open_photo(bump(SPOT[None] - 0.5, 3, (120, 100))[0]), BOX, crop)
    spot = (picture[..., 0] - 0.1).clip(0)
    np.testing.assert_allclose(crop.to_photo(centroid(spot)), SPOT, atol=0.1)
    np.testing.assert_allclose(crop.from_photo(SPOT), centroid(spot), atol=0.2)
    mask = mask_over_box(spot, BOX, crop)
    np.testing.assert_allclose(BOX[:2] + centroid(mask) / MASK_PX * (BOX[2:] - BOX[:2]), SPOT, atol=0.1)
    np.testing.assert_allclose(centroid(moved_mask(mask, BOX, np.array([0, 0, 100, 120]), (100, 120))), SPOT, atol=0.1)


def test_nothing_shows_outside_the_box_or_under_a_neighbour():
    photo = open_photo(np.random.default_rng(0).integers(256, size=(120, 100, 3), dtype=np.uint8))
    hidden = np.zeros((MASK_PX, MASK_PX), np.float32)
    hidden[:, : MASK_PX // 2] = 1
    picture = cut(photo, BOX, Crop((BOX[:2] + BOX[2:]) / 2, 256), hidden)
    rows, columns = np.nonzero(np.abs(picture - picture[0, 0]).max(axis=-1) > 0.01)
    np.testing.assert_allclose([columns.min(), rows.min(), columns.max(), rows.max()], [128, 78, 158, 177], atol=1.5)


def test_peaks_are_found_between_cells_and_the_prior_chooses_among_them():
    near, far = np.array([[10.3, 20.6]]), np.array([[40.5, 5.2]])
    heatmaps = 0.6 * bump(near, 2, (32, 48)) + 0.8 * bump(far, 2, (32, 48))
    np.testing.assert_allclose(peaks(heatmaps)[0], far, atol=0.35)
    cells, heights = peaks(heatmaps, bump(near + 3, 10, (32, 48)))
    np.testing.assert_allclose(cells, near, atol=0.35)
    assert heights == pytest.approx(0.6, abs=0.03)
