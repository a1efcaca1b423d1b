"""Whole evaluations. The published layouts are tested on files written here, not on the data sets."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat
from support import SHARED_DATA, needs_data

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import COCO_KEYPOINTS, JOINTS
from crowdmesh.errors import InputError
from crowdmesh.evaluation import evaluate, read_truth
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.scene.reconstruction import Places, Reconstruction
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.storage import write_scene

CAMERA = Camera.centred(1920, 1080, 1158.0)
MATRIX = [[1158.0, 0, 960], [0, 1158, 540], [0, 0, 1]]
ROTATION, SHIFT = rotation_matrix(np.array([0.3, -0.5, 0.1])), np.array([0.5, 1, 2])


def crowd(rows=(0, 1, 2), scale=1.0):
    """Three people, scaled about the camera so that the photo stays the same."""
    rows, count = list(rows), len(rows)
    pelvis = scale * np.array([[-2, 0.5, 5], [0, 0.5, 8], [4, 0.5, 10]])[rows]
    pose = np.random.default_rng(0).normal(0, 0.1, (3, 24, 3))[rows]
    bodies = Bodies(pose, np.zeros((count, mannequin().shape_size)), scale * np.array([1.5, 1.7, 1.9])[rows], pelvis)
    places = Places(pelvis + np.array([0, scale, 0]), np.full(count, 0.5), np.full(count, 0.1), np.zeros(count, int))
    boxes = box_around(CAMERA.project(bodies.outline()))
    ground = Ground(up_from_tilt(0.0, 0.0), 1.5 * scale)
    return Reconstruction(
        CAMERA, ground, bodies, places, boxes, np.ones(count), np.zeros(count, int), np.ones(count, bool)
    )


def true_frame(image, **fields):
    people = [
        {
            "box": person.box.tolist(),
            "position": person.position.tolist(),
            "height": person.height,
            "joints": {name: point.tolist() for name, point in person.joints.items()},
            "keypoints": [[*CAMERA.project(person.joints[name]), 2] for name in COCO_KEYPOINTS],
        }
        for person in crowd().people
    ]
    return {"image": image, "people": people, "ground": {"normal": [0, -1, 0]}, "camera": vars(CAMERA)} | fields


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, default=np.ndarray.tolist))


@pytest.fixture
def run(tmp_path):
    def run(scenes, frames=None, **options):
        for folder, scene in scenes.items():
            write_scene(scene, tmp_path / "out" / folder / "scene.json")
        if frames is not None:
            write_json(tmp_path / "truth" / "truth.json", {"frames": frames})
        return evaluate(tmp_path / "out", tmp_path / "truth", **options)

    return run


def assert_figures(figures, expected):
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_perfect_result_in_any_order(run):
    figures = run({"a": crowd([2, 0, 1])}, [true_frame("a.jpg")])
    best = "recall within_2_std d_ord pcod h_ord ppds pa_ppds crowd_ppds crowd_pa_ppds crowd_pcod oks"
    best += " f1_0.4m f1_0.8m f1_1.2m"
    zero = "frames_missing extra_per_image rp position_median_pct position_mean_m depth_mean_m height_mean_cm d_norm"
    expected = dict.fromkeys(best.split(), 100) | dict.fromkeys(zero.split(), 0)
    expected |= {"mpjpe_mm": 0, "pa_mpjpe_mm": 0, "tilt_median_deg": 0, "frames": 1, "people": 3, "people_matched": 3}
    assert figures == pytest.approx(expected, abs=1e-3)


def test_a_scene_a_tenth_too_large(run):
    scene = replace(crowd(scale=1.1), ground=Ground(up_from_tilt(np.radians(3), 0.0), 1.0))
    figures = run({"a": scene}, [true_frame("a.jpg")])
    expected = {"position_median_pct": 10, "depth_mean_m": 2.3 / 3, "height_mean_cm": 17, "within_2_std": 200 / 3}
    expected |= {"ppds": 90, "pa_ppds": 100, "d_norm": 0, "oks": 100, "pa_mpjpe_mm": 0, "tilt_median_deg": 3}
    assert_figures(figures, expected | {"f1_0.4m": 0, "f1_1.2m": 100})


def test_an_estimated_focal_length_is_scored(run):
    scene = replace(crowd(), camera=Camera.centred(1920, 1080, 1.2 * 1158, "estimated"))
    assert_figures(run({"a": scene}, [true_frame("a.jpg")]), {"focal_median_pct": 20})


def test_missed_people_and_frames_are_counted(run):
    scenes = {"a": crowd([0, 2]), "b": crowd([]), "nobody": crowd([1])}
    frames = [true_frame("a.jpg"), true_frame("b.jpg"), true_frame("c.jpg"), true_frame("nobody.jpg", people=[])]
    expected = {"frames": 4, "frames_missing": 1, "people": 9, "people_matched": 2, "extra_per_image": 0.25, "rp": 0.25}
    expected |= dict.fromkeys(["recall", "oks", "crowd_ppds", "crowd_pcod"], 200 / 9)
    assert_figures(run(scenes, frames), expected | {"ppds": 100, "f1_0.4m": 100 * 2 * 2 / (9 + 3)})
    assert_figures(run({}, frames, every=2), {"frames": 2, "frames_missing": 1, "recall": 100 / 3})


def test_the_crowd_figures_are_pooled_at_the_torso_and_then_scaled_by_recall(run):
    misplaced_feet = replace(crowd(), places=replace(crowd().places, position=crowd(scale=2.0).places.position))
    figures = run({"a": misplaced_feet, "b": crowd([0, 2], scale=1.2)}, [true_frame("a.jpg"), true_frame("b.jpg")])
    assert_figures(figures, {"ppds": (3 * 0 + 80) / 4, "crowd_ppds": (3 * 100 + 80) / 4 * 5 / 6})


def test_only_labelled_figures_are_given(run):
    people = [{"box": person.box, "pelvis_depth": -person.position[2]} for person in crowd().people]
    figures = run({"a": crowd()}, [{"image": "a.jpg", "people": people}])
    assert figures["d_ord"] == 0
    assert figures.keys().isdisjoint(["ppds", "oks", "mpjpe_mm", "h_ord", "f1_0.4m", "within_2_std"])


def test_a_result_serves_only_its_own_photo(run):
    frames = [true_frame(name) for name in ("left/a.jpg", "right/a.jpg", "b.jpg", "b.png")]
    assert run({"run/left/a": crowd(), "b.png": crowd()}, frames)["frames_missing"] == 2
    with pytest.raises(InputError, match="could be the result of"):
        run({"a": crowd()}, frames)


def test_the_photos_name_in_a_scene_outranks_its_folder(run):
    scenes = {"a": replace(crowd([]), image="a.jpg"), "a-2": replace(crowd(), image="a.png")}
    assert run(scenes, [true_frame("a.png")])["recall"] == 100
    with pytest.raises(InputError, match="two results"):
        run({}, [true_frame("a.webp")])


@pytest.mark.parametrize(
    ("person", "cause"),
    [
        ({"position": [0, np.nan, 1]}, r"frames\[0\].people\[0\].position\[1\]"),
        ({"height": 172}, "centimetres"),
        ({"box": [50, 50, 20, 80]}, "x0, y0, x1, y1"),
        ({"joints": {"LAnkle": [0, 0, 1]}}, "none of COCO's names"),
        ({}, "no result for any frame"),
    ],
)
def test_bad_truth_gets_a_message(run, person, cause):
    with pytest.raises(InputError, match=cause):
        run({"other": crowd()}, [{"image": "a.jpg", "people": [{"box": [0, 0, 9, 9]} | person]}])


@needs_data
@pytest.mark.parametrize(("name", "people"), [("kitti", 806), ("pets", 929), ("shelf", 741), ("coco", 231)])
def test_the_measuring_sets_are_in_our_format(name, people):
    assert sum(len(frame.people) for frame in read_truth(SHARED_DATA / name)) == people


def skeletons(names):
    """(3, J, 3) in a data set's order. Joints that we do not have sit at the pelvis."""
    return np.array([[each.joints.get(name, each.joints["pelvis"]) for name in names] for each in crowd().people])


def limb(side, parts):
    return [f"{side}_{part}" for part in parts.split()]


ARM, LEG = "shoulder elbow wrist", "hip knee ankle"
PERFECT = {"people_matched": 3, "mpjpe_mm": 0, "position_mean_m": 0, "ppds": 100, "h_ord": 100}


def test_mupots(run, tmp_path):
    names = ["head_top", "neck", *limb("right", ARM), *limb("left", ARM), *limb("right", LEG), *limb("left", LEG)]
    cells = np.empty((2, 3), object)
    for (frame, index), _ in np.ndenumerate(cells):
        joints = skeletons([*names, "pelvis", "spine", "head"])[index]
        cells[frame, index] = {"annot2": CAMERA.project(joints).T, "annot3": 1000 * joints.T, "isValidFrame": frame}
    for sequence in ("TS1", "TS2"):
        (tmp_path / "truth" / sequence).mkdir(parents=True)
        savemat(tmp_path / "truth" / sequence / "annot.mat", {"annotations": cells})
    figures = run({"TS2/img_000001": crowd()}, layout="mupots")
    assert_figures(figures, PERFECT | {"frames": 2, "frames_missing": 1, "oks": 50})


def test_3dpw(run, tmp_path):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = ROTATION, SHIFT
    world = (skeletons(JOINTS) - SHIFT) @ ROTATION
    sequence = {
        "jointPositions": [np.tile(person.ravel(), (2, 1)) for person in world],
        "cam_poses": np.stack([np.eye(4), pose]),
        "campose_valid": [np.array([0.0, 1.0])] * 3,
        "cam_intrinsics": np.array(MATRIX),
    }
    (tmp_path / "truth" / "test").mkdir(parents=True)
    (tmp_path / "truth" / "test" / "street_00.pkl").write_bytes(pickle.dumps(sequence, 2))
    (tmp_path / "truth" / "test" / "empty_00.pkl").write_bytes(pickle.dumps(sequence | {"jointPositions": []}, 2))
    assert_figures(run({"street_00/image_00001": crowd()}, layout="3dpw"), PERFECT | {"frames": 1, "oks": 100})


def test_panoptic(run, tmp_path, caplog):
    names = ["neck", "nose", "pelvis", *limb("left", f"{ARM} {LEG}"), *limb("right", f"{ARM} {LEG}")]
    world = 100 * (skeletons([*names, *limb("left", "eye ear"), *limb("right", "eye ear")]) - SHIFT) @ ROTATION
    joints = np.dstack([world, np.full((3, 19), 0.6)])
    joints[0, 5] = 0, 0, 0, -1
    view = {"resolution": [1920, 1080], "K": MATRIX, "distCoef": [0] * 5, "R": ROTATION, "t": 100 * SHIFT[:, None]}
    folder = tmp_path / "truth" / "party"
    write_json(
        folder / "calibration_party.json", {"cameras": [view | {"name": n} for n in ("00_00", "00_16", "01_01")]}
    )
    for number, people in ((7, joints), (8, [])):
        bodies = [{"id": 0, "joints19": person.ravel()} for person in people]
        write_json(folder / "hdPose3d_stage1_coco19" / f"body3DScene_{number:08d}.json", {"bodies": bodies})
    (folder / "hdPose3d_stage1_coco19" / "body3DScene_00000009.json").touch()
    for name in ("no_poses", "empty_poses"):
        write_json(tmp_path / "truth" / name / f"calibration_{name}.json", {"cameras": [view | {"name": "00_00"}]})
    (tmp_path / "truth" / "empty_poses" / "hdPose3d_stage1_coco19").mkdir()
    assert run({"00_16_00000007": crowd()}, layout="panoptic")["frames"] == 4
    assert caplog.text.count("_poses: has no labels") == 2
    write_json(folder / "hdImgs" / "00_16" / "00_16_00000007.jpg", None)
    assert_figures(run({}, layout="panoptic"), PERFECT | {"frames": 1, "f1_0.4m": 100})


def test_jta(run, tmp_path):
    arms = [*limb("right", f"clavicle {ARM}"), *limb("left", f"clavicle {ARM}")]
    people = skeletons(
        ["head_top", "head_center", "neck", *arms, *["spine"] * 5, *limb("right", LEG), *limb("left", LEG)]
    )
    hidden, behind, aside = people[0], -people[0], people[0] + (50, 0, 0)
    rows = [
        [1, person, kind, *CAMERA.project(joint), *joint, int(person == 3), 0]
        for person, joints in enumerate([*people, hidden, behind, aside])
        for kind, joint in enumerate(joints)
    ]
    write_json(tmp_path / "truth" / "seq_4.json", rows[::-1])
    write_json(tmp_path / "truth" / "seq_5.json", [])
    assert_figures(run({"seq_4/1": crowd()}, layout="jta"), PERFECT | {"people": 3, "f1_0.4m": 100})


@pytest.mark.parametrize(
    ("layout", "name"),
    [("mupots", "annot.mat"), ("3dpw", "a.pkl"), ("panoptic", "calibration_a.json"), ("jta", "seq_0.json")],
)
def test_an_absent_or_damaged_annotation_is_named(run, tmp_path, layout, name):
    (tmp_path / "truth").mkdir()
    with pytest.raises(InputError, match="holds no"):
        run({"a": crowd()}, layout=layout)
    (tmp_path / "truth" / name).write_text("[[1, 2]]")
    if layout == "panoptic":
        write_json(tmp_path / "truth" / "hdPose3d_stage1_coco19" / "body3DScene_00000007.json", {"bodies": []})
    with pytest.raises(InputError, match=name):
        run({}, layout=layout)
