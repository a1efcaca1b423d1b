import json

import numpy as np
import pytest

from crowdmesh.errors import InputError
from crowdmesh.readers import documents
from crowdmesh.readers.bodies import read_bodies, write_bodies
from crowdmesh.scene.foreign import JOINT_ORDERS, LIMB_JOINTS, ForeignBodies, height_from_limbs

LEVELS = {"shoulder": -0.5, "elbow": -0.2, "wrist": 0.05, "hip": 0.0, "knee": 0.42, "ankle": 0.826}
PELVIS = np.array([[-1.0, 0.2, 4], [1, 0.3, 6]])


def joints(order):
    parts = [name.partition("_")[::2] for name in JOINT_ORDERS[order]]
    body = [[{"left": 0.15, "right": -0.15}.get(side, 0), LEVELS.get(part, -0.6), 0] for side, part in parts]
    return np.array(body) + PELVIS[:, None]


def pixels(points):
    return 500 + 800 * points[..., :2] / points[..., 2:]


SMPL = joints("smpl")


@pytest.fixture
def read(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "bodies.npz", **arrays)
        return read_bodies(tmp_path / "bodies.npz")

    return read


@pytest.mark.parametrize("order", JOINT_ORDERS)
def test_every_order_gives_the_same_limbs(read, order):
    bodies = read(joints=joints(order), joint_order=f" {order.upper()}.")
    assert bodies.pelvis == pytest.approx(PELVIS)
    assert height_from_limbs(bodies.named(*LIMB_JOINTS)) == pytest.approx([1.7, 1.7])


@pytest.mark.parametrize("name", ["a.npz", "a.json", "a.NPZ"])
@pytest.mark.parametrize("count", [0, 2])
def test_what_is_written_reads_back(tmp_path, name, count):
    keypoints = np.dstack([SMPL[..., :2] * 100 + 500, np.full((2, 24), 0.5)])
    bodies = ForeignBodies(SMPL[:count], JOINT_ORDERS["smpl"], SMPL[:count], np.array([[0, 1, 2]]), keypoints[:count])
    write_bodies(bodies, tmp_path / name, {"scale": np.ones(count)})
    again = read_bodies(tmp_path / name)
    assert (len(again), again.joint_names) == (count, bodies.joint_names)
    if count:
        np.testing.assert_equal(vars(again), vars(bodies))


def test_translation_moves_joints_and_vertices(read):
    bodies = read(joints=SMPL - PELVIS[:, None], vertices=SMPL - PELVIS[:, None], translation=PELVIS)
    assert bodies.joints == pytest.approx(SMPL)
    assert bodies.vertices == pytest.approx(SMPL)


def test_coco_keypoints_go_beside_smpl_joints_by_name(read):
    bodies = read(joints=SMPL, keypoints=np.arange(68).reshape(2, 17, 2) + 10)
    assert bodies.keypoints[0, [0, 16]].tolist() == [[0, 0, 0], [20, 21, 0.95]]


def test_people_may_truly_be_upside_down_or_seen_from_above(read):
    handstands = SMPL * (-1, -1, 1)
    from_above = (SMPL - PELVIS[:, None])[..., [0, 2, 1]] * (1, -1, 1) + PELVIS[:, None]
    assert read(joints=handstands, keypoints=pixels(handstands)).joints == pytest.approx(handstands)
    for people in (np.stack([SMPL[0], handstands[1]]), from_above):
        assert read(joints=people).joints == pytest.approx(people)


def test_moving_scales_about_the_pelvis(read):
    moved = read(joints=SMPL, vertices=SMPL).moved(np.array([2.0, 2.0]), 2 * PELVIS)
    assert moved.joints == pytest.approx(2 * SMPL)
    assert moved.vertices == pytest.approx(2 * SMPL)


def test_the_callers_order_settles_seventeen_joints(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"joints": joints("h36m").tolist()}), "utf-8-sig")
    assert read_bodies(tmp_path / "a.json", "h36m").pelvis == pytest.approx(PELVIS)
    with pytest.raises(InputError, match="coco or h36m"):
        read_bodies(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"joints": SMPL * 1000}, "millimetres"),
        ({"joints": SMPL * 100}, "centimetres"),
        ({"joints": SMPL - PELVIS[:, None] - (0, 0.22, 0)}, "relative to its root"),
        ({"joints": SMPL * (1, -1, -1)}, "behind the camera"),
        ({"joints": np.concatenate([SMPL, 0 * SMPL[:1]])}, r"joints\[2\] has almost no size"),
        ({"joints": SMPL * (1, np.nan, 1)}, r"joints\[0\]\[0\]\[1\] is nan"),
        ({"joints": SMPL[..., :2]}, r"not \(N, J, 3\)"),
        ({"joints": SMPL, "joint_order": "coco"}, "24 per person"),
        ({"joints": SMPL, "joint_order": "mpii"}, "not one of"),
        ({"joints": SMPL, "joint_names": ["hip"] * 24}, "left_shoulder"),
        ({"joints": SMPL, "vertices": SMPL - PELVIS[:, None]}, "same frame and unit"),
        ({"joints": SMPL, "vertices": SMPL, "faces": [[1, 2, 24]]}, "0 to 23"),
        ({"joints": SMPL, "keypoints": np.full((2, 24, 3), 0.5)}, "in pixels"),
        ({"joints": np.array([{}], dtype=object)}, "Object arrays"),
        ({"joints": joints("coco"), "joint_order": "h36m"}, "they fit the joint_order coco"),
        ({"joints": joints("h36m"), "joint_order": "coco"}, "they fit the joint_order h36m"),
        ({"joints": SMPL[:, ::-1]}, "give their joint_names"),
        ({"joints": SMPL * (1, -1, 1)}, "upside down"),
        ({"joints": SMPL * (-1, -1, 1)}, "upside down"),
        ({"joints": SMPL * (1, -1, 1), "keypoints": pixels(SMPL)}, "y runs against"),
        ({"joints": SMPL * (-1, 1, 1), "keypoints": pixels(SMPL)}, "x runs against"),
        ({"verts": SMPL}, "joints is missing"),
    ],
)
def test_a_bad_file_gets_a_message_with_the_field(read, arrays, cause):
    with pytest.raises(InputError, match=rf"bodies\.npz: .*{cause}"):
        read(**arrays)


def test_a_truncated_or_oversized_archive_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, joints=np.zeros(10_000))
    monkeypatch.setattr(documents, "MAX_SIDE_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="the limit"):
        read_bodies(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="not valid NPZ"):
        read_bodies(path)
