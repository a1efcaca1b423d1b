from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pyvips

from crowdmesh.photo import open_photo, opening

NOISE = np.random.default_rng(0).integers(0, 256, (301, 403, 3), np.uint8)


def test_a_whole_pixel_box_is_a_plain_crop():
    assert np.array_equal(open_photo(NOISE).region((10, 20, 110, 70), (100, 50)), NOISE[20:70, 10:110])


@pytest.mark.parametrize("side", [24, 50, 77, 200, 555])
def test_a_spot_stays_in_place_at_any_scale(side):
    y, x = np.mgrid[:301, :403] + 0.5
    photo = open_photo(np.exp(-((x - 180.3) ** 2 + (y - 140.8) ** 2) / 300))
    box = np.array([70.4, 30.7, 290.4, 250.7])
    spot = photo.region(box, (side, side))[..., 0].astype(float)
    centre = [(spot * axis).sum() / spot.sum() for axis in np.mgrid[:side, :side][::-1] + 0.5]
    assert box[:2] + np.array(centre) * 220 / side == pytest.approx([180.3, 140.8], abs=0.15)


@pytest.mark.parametrize("side", [40, 110, 170])
def test_shrinking_does_not_alias(side):
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert open_photo(stripes).overview(side)[:, 2:-2].std() < stripes.std() / 4


def test_outside_is_black_and_the_edge_is_not_darkened():
    photo = open_photo(np.full((100, 100), 200, np.uint8))
    region = photo.region((-50, 0, 150, 100), (40, 20))
    assert (region[:, 10:30] == 200).all()
    assert not region[:, :10].any()
    assert not region[:, 30:].any()
    assert not photo.region((500, 500, 600, 600), (8, 8)).any()
    assert (photo.overview(1) == 200).all()


@pytest.mark.parametrize("name", ["plain.png", "strips.tif", "tiles.tif[tile,pyramid,compression=deflate]"])
def test_a_file_read_by_region_equals_one_in_memory_from_many_threads(tmp_path, monkeypatch, name):
    pyvips.Image.new_from_array(NOISE, interpretation="srgb").write_to_file(str(tmp_path / name))
    monkeypatch.setattr(opening, "HUGE_PIXELS", 100)
    huge, small = open_photo(next(tmp_path.iterdir())), open_photo(NOISE)
    random = np.random.default_rng(1)
    boxes = [np.append(corner, corner + random.uniform(20, 500)) for corner in random.uniform(-50, 280, (24, 2))]
    with ThreadPoolExecutor(4) as pool:
        for box, region in zip(boxes, pool.map(lambda box: huge.region(box, (48, 48)), boxes), strict=True):
            assert abs(region.astype(int) - small.region(box, (48, 48))).max() <= 2
