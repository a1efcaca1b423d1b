import math

import pytest

from crowdmesh.calibration.lens import assumed_camera


def test_the_assumed_camera_is_centred_and_says_that_it_is_a_guess():
    camera = assumed_camera(4000, 3000)
    assert (camera.cx, camera.cy, camera.fx, camera.source) == (2000, 1500, camera.fy, "assumed")


@pytest.mark.parametrize("size", [(3000, 4000), (4000, 2250), (4000, 1200)])
def test_turning_or_letterboxing_a_photo_keeps_its_focal_length(size):
    assert assumed_camera(*size).fx == assumed_camera(4000, 3000).fx


def test_the_focal_length_scales_with_the_photo():
    assert assumed_camera(400, 300).fx == pytest.approx(assumed_camera(4000, 3000).fx / 10)


@pytest.mark.parametrize("equivalent_mm", [13, 16, 26, 35, 50, 85])
def test_common_lenses_are_within_two_standard_deviations(equivalent_mm):
    camera = assumed_camera(3600, 2400)
    assert abs(math.log(100 * equivalent_mm / camera.fx)) < 2 * camera.focal_log_std
