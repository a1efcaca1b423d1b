import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import RigidTransform, Rotation
from walking import three

from crowdmesh.errors import InputError
from crowdmesh.scene.video_storage import read_video, write_video

SURVEY = RigidTransform.from_components((512_345.6, 5_412_345.7, 300), Rotation.from_rotvec((0, 0, 0.7)))


@pytest.mark.parametrize("camera_motion", ["fixed", "turning", "carried"])
def test_a_stored_video_keeps_people_in_a_survey_frame(tmp_path, camera_motion):
    write_video(three(camera_motion=camera_motion, world_from_ground=SURVEY), tmp_path / "video.npz")
    video = read_video(tmp_path)
    for frame in (0, 55, 63, 64, 99):
        walker, *others = video.frame(frame).people
        np.testing.assert_allclose(walker.world_position, SURVEY.apply((-3 + 1.2 * frame / 25, 9, 0)), 0, 1e-5)
        np.testing.assert_allclose(walker.velocity, SURVEY.rotation.apply((1.2, 0, 0)), atol=1e-5)
        assert walker.elevation == pytest.approx(0, abs=1e-5)
        assert [other.id for other in others if other.inferred] == [1] * (frame == 55)
    assert video.motion_of(2).frames.tolist() == list(range(25, 75))
    assert video.frame(40).drop(0).people[0].velocity @ video.frame(40).people[1].velocity == pytest.approx(1)


def test_the_stored_sample_of_format_1_still_opens():
    """It is `three(2, 4, camera_motion="carried", world_from_ground=SURVEY)`, and is never written again."""
    video = read_video(Path(__file__).with_name("video_format_1.npz"))
    [shot], (walker, hidden, _) = video.shots, video.frame(4).people
    assert (video.name, video.times.tolist()) == ("walk.mp4", [frame / 4 for frame in range(8)])
    assert (shot.camera_motion, shot.camera.fx, shot.calibration.users_frame) == ("carried", 600, True)
    spans = [(track.first_frame, track.last_frame, track.height) for track in video.tracks.values()]
    assert spans == [(0, 7, 1.6), (2, 7, 1.7854), (2, 5, 1.6708)]
    assert (walker.inferred, hidden.inferred, walker.support) == (False, True, "ground")
    np.testing.assert_allclose(video.world_from_camera[4, :3, 3], SURVEY.apply((0, 0.3, 3)), 0, 1e-5)
    np.testing.assert_allclose(walker.world_position, SURVEY.apply((-1.8, 9, 0)), 0, 1e-5)
    np.testing.assert_allclose(walker.velocity, SURVEY.rotation.apply((1.2, 0, 0)), atol=1e-5)
    assert walker.box == pytest.approx([281.92, 153.06, 318.97, 259.56], abs=0.01)
    assert (walker.facing, walker.score, walker.distance_std) == pytest.approx((49.893, 0.9, 0.281), abs=1e-3)
    assert walker.joints["left_wrist"] == pytest.approx([-0.1205, 0.261, 9.3302], abs=1e-4)
    assert hidden.joints["right_ankle"] == pytest.approx([3.8472, 0.5695, 11.6634], abs=1e-4)


def test_a_damaged_or_newer_file_is_named(tmp_path):
    write_video(three(), path := tmp_path / "video.npz")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"video\.npz: damaged"):
        read_video(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("video.json", '{"format": 2}')
    with pytest.raises(InputError, match="needs a newer crowdmesh"):
        read_video(path)
