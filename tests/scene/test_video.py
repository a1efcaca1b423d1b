import zipfile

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


def test_a_damaged_or_newer_file_is_named(tmp_path):
    write_video(three(), path := tmp_path / "video.npz")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"video\.npz: damaged"):
        read_video(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("video.json", '{"format": 2}')
    with pytest.raises(InputError, match="needs a newer crowdmesh"):
        read_video(path)
