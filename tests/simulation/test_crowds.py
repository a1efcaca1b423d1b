import numpy as np
import pytest
from support import SHARED_DATA, needs_data

from crowdmesh.arrays import unit
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.errors import InputError
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.readers.bvh import read_bvh
from crowdmesh.scene.records import RESTS
from crowdmesh.simulation.crowds import LARGEST_CROWD, arrange_people, random_crowds
from crowdmesh.simulation.evidence import observe_with_evidence
from crowdmesh.simulation.mocap import mocap_poses
from crowdmesh.simulation.observing import crowd_mates, occlude
from crowdmesh.simulation.poses import ACTIVITIES
from crowdmesh.simulation.repertoire import Repertoire

MODEL = mannequin()


def bvh_text(frames=3):
    """A T-pose whose left thigh is raised forwards by 90°, with the knee bent back by as much."""

    def chain(links):
        (name, offset), *rest = links
        inside = chain(rest) if rest else "End Site\n{\nOFFSET 0 -5 12\n}\n"
        return f"JOINT {name}\n{{\nOFFSET {offset}\nCHANNELS 1 Xrotation\n{inside}}}\n"

    parts = [
        chain([(f"{side}UpLeg", f"{9 * x} 0 0"), (f"{side}Leg", "0 -42 0"), (f"{side}Foot", "0 -42 0")])
        for side, x in (("Left", 1), ("Right", -1))
    ]
    parts += [
        chain([(f"{side}Arm", f"{18 * x} 50 0"), (f"{side}ForeArm", f"{28 * x} 0 0"), (f"{side}Hand", f"{25 * x} 0 0")])
        for side, x in (("Left", 1), ("Right", -1))
    ]
    parts.append(chain([("Head", "0 65 0")]))
    skeleton = f"ROOT Hips\n{{\nOFFSET 0 0 0\nCHANNELS 3 Xposition Yposition Zposition\n{''.join(parts)}}}\n"
    return (
        f"HIERARCHY\n{skeleton}MOTION\nFrames: {frames}\nFrame Time: 0.1\n"
        + ("0 90 0 -90 90" + " 0" * 11 + "\n") * frames
    )


@pytest.fixture(scope="module")
def repertoire():
    return Repertoire.build(MODEL, [], np.random.default_rng(0))


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_bvh_pose_is_read_and_retargeted(tmp_path, saved):
    path = tmp_path / "clip.bvh"
    path.write_bytes(saved(bvh_text()).encode())
    np.testing.assert_allclose(read_bvh(path).positions["LeftFoot"][0], (9, 48, 42), atol=1e-9)
    poses = mocap_poses(path, articulation(MODEL))
    joints = MODEL.posed(articulation(MODEL).rotations(poses.root, poses.angles), np.zeros((3, 8))).joints[0]
    expected = {
        ("left_hip", "left_knee"): (0, 0, 1),
        ("left_knee", "left_ankle"): (0, -1, 0),
        ("right_hip", "right_ankle"): (0, -1, 0),
        ("right_shoulder", "right_wrist"): (-1, 0, 0),
    }
    for (start, end), direction in expected.items():
        np.testing.assert_allclose(unit(joints[JOINTS.index(end)] - joints[JOINTS.index(start)]), direction, atol=0.05)


@pytest.mark.parametrize(
    "text", ["", bvh_text()[:-20], bvh_text().replace("-90", "nan"), bvh_text().replace("Head", "Top")]
)
def test_a_broken_bvh_file_is_named(tmp_path, text):
    (tmp_path / "clip.bvh").write_text(text)
    with pytest.raises(InputError, match=r"clip\.bvh"):
        mocap_poses(tmp_path / "clip.bvh", articulation(MODEL))


@needs_data
@pytest.mark.parametrize("clip", ["cmu/07_01.bvh", "accad/Female1_B03_Walk1.bvh"])
def test_captured_walks_are_upright_walks(clip):
    poses = mocap_poses(SHARED_DATA / "mocap" / clip, articulation(MODEL))
    assert np.mean(poses.activity == ACTIVITIES.index("walk")) > 0.7
    assert poses.root[:, 1, 1].min() > 0.95


def test_arranged_people_rest_on_their_spots():
    ground, spots = Ground(up_from_tilt(0.3, 0.1), 2.0), np.array([[1.0, 5, 0], [-2, 7, 0.5], [0, 9, 0]])
    bodies = arrange_people(ground, spots, np.array([1.8, 1.2, 1.6]), np.random.default_rng(0), ["walk", "sit", "lie"])
    np.testing.assert_allclose(ground.elevation(bodies.outline()).min(axis=1), spots[:, 2], atol=1e-9)
    np.testing.assert_allclose(ground.world_from_camera.apply(bodies.pelvis)[:, :2], spots[:, :2], atol=1e-6)


def test_random_crowds_are_seeded_and_true_to_their_bodies(repertoire):
    crowds, again = (random_crowds(30, repertoire, np.random.default_rng(1)) for _ in range(2))
    np.testing.assert_array_equal(crowds.keypoints, again.keypoints)
    np.testing.assert_allclose(crowds.bodies(MODEL).keypoints(), crowds.keypoints, atol=1e-6)
    assert np.bincount(crowds.crowd).max() <= LARGEST_CROWD
    assert (np.einsum("npc,nc->np", crowds.outline, crowds.up) + crowds.camera_height[:, None]).min() > -1e-9


def test_crowd_mates_stay_within_their_crowd():
    rows, present = crowd_mates(np.array([0, 0, 0, 4, 7, 7]))
    assert [row[kept].tolist() for row, kept in zip(rows, present, strict=True)] == [
        [0, 1, 2],
        [1, 2, 0],
        [2, 0, 1],
        [3],
        [4, 5],
        [5, 4],
    ]


def test_simulated_evidence_tells_of_the_truth_and_knows_its_uncertainty(repertoire):
    rng = np.random.default_rng(2)
    crowds = random_crowds(400, repertoire, rng)
    shown = occlude(crowds, rng)
    seen = observe_with_evidence(crowds, shown, MODEL, rng)
    errors = (np.linalg.norm(seen.keypoints - shown.keypoints, axis=-1) / seen.keypoint_std)[seen.confidence > 0]
    assert 0.85 < np.mean(errors < 2) < 0.99
    assert not seen.confidence[~shown.in_frame & ~shown.hidden].mean() > 0.1
    rest = seen.evidence.rest
    assert np.mean(rest.argmax(axis=1) == crowds.rest) == pytest.approx(rest.max(axis=1).mean(), abs=0.05)
    assert np.corrcoef(seen.evidence.age[:, 0], crowds.height)[0, 1] < -0.3


def test_the_crowds_rest_on_everything_and_some_are_upside_down(repertoire):
    crowds = random_crowds(600, repertoire, np.random.default_rng(3))
    assert (np.bincount(crowds.rest, minlength=len(RESTS)) > 0.01 * len(crowds)).all()
    assert 0.01 < np.mean(np.vecdot(crowds.root[..., 1], crowds.up) < -0.5) < 0.06
