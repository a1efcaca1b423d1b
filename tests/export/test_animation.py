"""The animated GLB, BVH, TRC and SMPL sequences, each read by someone else's program."""

import json
import pickle
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pybvh
import pytest
from export.filmed import SURVEY_ORIGIN, frames_at, joints, nobody, true_points, tumbling, two_shots
from export.glb_tools import blender_report, needs_blender, needs_validator, parts_of, validator_messages
from scipy.spatial import KDTree
from smpl_stand_in import stand_in_arrays
from support import ROOT
from trc import TRCData
from walking import circling, straight, walking

from crowdmesh.body.skeleton import JOINTS, KEYPOINTS
from crowdmesh.export.animated_glb import write_animated_glb
from crowdmesh.export.bvh import write_bvh
from crowdmesh.export.keyframes import needed_keys
from crowdmesh.export.smpl import write_smpl_sequences
from crowdmesh.export.trc import write_trc
from crowdmesh.readers.bvh import read_bvh
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.video import Lazy

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
VIDEO = two_shots()
FRAMES = [0, 17, 18, 37, 55, 56, 74, 75, 79, 80, 81, 100, 108, 141]
"""On both sides of every entry, exit and cut."""
POINTS = np.array([(0, 9, 1), (340, 796, 232.0)])


def tick(frame):
    return round((VIDEO.times[frame] - VIDEO.times[0]) * 25)


@pytest.fixture(scope="module")
def in_blender(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blender")
    write_animated_glb(VIDEO, folder / "scene.glb")
    [manual] = re.findall("```python\n(.*?)```", (ROOT / "docs/animation.md").read_text("utf-8"), re.DOTALL)
    asked = {"frames": list(map(tick, FRAMES)), "points": POINTS.tolist(), "manual": manual}
    (folder / "asked.json").write_text(json.dumps(asked))
    return blender_report("animated_in_blender.py", folder)


def by_name(bones):
    return np.array([bones[name] for name in JOINTS])


@needs_blender
@pytest.mark.parametrize("person", VIDEO.tracks)
def test_blender_shows_people_in_place_on_time_and_only_while_tracked(person, in_blender):
    track, (_, bones) = VIDEO.tracks[person], true_points(VIDEO, person, joints)
    _, skin = true_points(VIDEO, person, Bodies.vertices)
    for frame in FRAMES:
        shown, row = in_blender["frames"][str(tick(frame))], frame - track.first_frame
        vertices = shown["vertices"][f"person_{person}"]
        if track.first_frame <= frame <= track.last_frame:
            assert abs(by_name(shown["joints"][f"person_{person}_rig"]) - bones[row]).max() < 0.004
            assert KDTree(skin[row]).query(vertices)[0].max() < 0.005
        else:
            assert not np.ptp(vertices, axis=0).any()


@needs_blender
def test_blender_follows_each_shot_s_camera_and_ground(in_blender):
    np.testing.assert_array_equal(in_blender["origins"], [np.zeros(3), SURVEY_ORIGIN])
    assert in_blender["last"] == tick(-1)
    for frame in FRAMES:
        shown, scene, shot = in_blender["frames"][str(tick(frame))], VIDEO.frame(frame), int(frame >= 75)
        truth = scene.camera.project(scene.to_world.inv().apply(POINTS[shot] + scene.world_origin))
        assert shown["camera"] == ("shot_0_camera", "shot_1_camera_exact")[shot]
        assert shown["pixels"][shot] == pytest.approx(truth, abs=0.1)
        grounds = [shown["vertices"][f"shot_{index}_ground"][0] for index in (shot, 1 - shot)]
        assert grounds[0][2] == pytest.approx(231.4 * shot, abs=1e-3)
        assert any(grounds[0]) and not any(grounds[1])


def test_pybvh_finds_the_true_joints_at_a_constant_rate(tmp_path):
    for person, path in zip(VIDEO.tracks, write_bvh(VIDEO, tmp_path), strict=True):
        clip, (times, truth) = pybvh.read_bvh_file(path, world_up="+y"), true_points(VIDEO, person, joints)
        rows = frames_at(times, 25)
        assert (clip.frame_time, clip.frame_count) == (pytest.approx(0.04), rows[-1] + 1)
        x, y, z = clip.joint_positions()[rows][:, list(map(clip.joint_names.index, JOINTS))].T
        assert abs(np.stack([x, -z, y]).T - truth).max() < 0.001


@needs_validator
@pytest.mark.parametrize("video", [VIDEO, nobody(), walking([straight((0, 9), (1, 0))], [2.0])])
def test_khronos_validator_finds_nothing(video, tmp_path):
    write_animated_glb(video, tmp_path / "scene.glb")
    assert validator_messages(tmp_path / "scene.glb") == []
    assert [path.name for path in tmp_path.iterdir()] == ["scene.glb"]


def test_only_what_moves_has_keys_and_no_quaternion_flips(tmp_path):
    write_animated_glb(tumbling((0, 1, 0), 200), tmp_path / "scene.glb")
    document, buffer = parts_of((tmp_path / "scene.glb").read_bytes())
    [animation] = document["animations"]
    [turning] = [channel for channel in animation["channels"] if channel["target"]["path"] == "rotation"]
    assert document["nodes"][turning["target"]["node"]]["name"] == "pelvis"
    keys = document["accessors"][animation["samplers"][turning["sampler"]]["output"]]
    start = document["bufferViews"][keys["bufferView"]]["byteOffset"]
    quaternions = np.frombuffer(buffer, np.int16, 4 * keys["count"], start).reshape(-1, 4) / 32767
    assert np.vecdot(quaternions[1:], quaternions[:-1]).min() > 0.99


@pytest.mark.parametrize("count", [1, 2, 3, 128, 129, 700])
def test_keys_that_are_left_out_change_little(count):
    rng = np.random.default_rng(count)
    times = rng.uniform(0.01, 0.05, count).cumsum()
    values = np.c_[np.sin(times), times, times > 5]
    kept = needed_keys(times, values, 0.01)
    assert kept[0] and kept[-1] and kept.sum() <= 3 + count / 4
    assert max(abs(np.interp(times, times[kept], column[kept]) - column).max() for column in values.T) <= 0.01


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_bvh_angles_run_on_through_somersaults_spins_and_cartwheels(axis, tmp_path):
    video = tumbling(axis)
    [path] = write_bvh(video, tmp_path)
    angles = np.loadtxt(path.read_text().partition("Frame Time")[2].splitlines()[1:])[:, 3:]
    assert abs(np.diff(angles, axis=0)).max() < 6.1
    x, y, z = np.moveaxis(read_bvh(path).positions["left_hand"], 1, 0)
    assert abs(np.c_[x, -z, y] - true_points(video, 0, joints)[1][:, JOINTS.index("left_hand")]).max() < 0.001


def test_trc_has_opensim_s_axes_and_a_constant_rate(tmp_path):
    paths = write_trc(VIDEO, tmp_path)
    assert sorted(tmp_path.iterdir()) == paths == [tmp_path / f"person_{person}.trc" for person in VIDEO.tracks]
    for person, path in enumerate(paths):
        (data := TRCData()).load(path)
        times, truth = true_points(VIDEO, person, Bodies.keypoints)
        rows = frames_at(times, 25)
        assert (data["DataRate"], data["Units"], data["NumFrames"], data["NumMarkers"]) == (25, "m", rows[-1] + 1, 23)
        assert data["Time"] == pytest.approx(times[0] + np.arange(rows[-1] + 1) / 25, abs=1e-6)
        for marker, parts in {
            "Nose": ["nose"],
            "LKnee": ["left_knee"],
            "RBigToe": ["right_toe"],
            "MidHip": ["left_hip", "right_hip"],
        }.items():
            right, ahead, up = truth[:, list(map(KEYPOINTS.index, parts))].mean(axis=1).T
            assert abs(np.array(data[marker])[rows] - np.c_[ahead, up, right]).max() < 1e-4


def test_frames_that_the_video_lacks_are_filled_in_between(tmp_path):
    paths, times = [circling((0, 9), 2, 1.2)], np.arange(40) / 25
    markers = []
    for kept in (times, np.delete(times, [10, 21, 30])):
        (data := TRCData()).load(*write_trc(walking(paths, kept), tmp_path))
        markers.append(np.array([data[name] for name in data["Markers"]]))
    assert 0 < abs(np.subtract(*markers)).max() < 0.015


def test_smplx_follows_the_person_with_one_shape(tmp_path):
    smplx, torch = pytest.importorskip("smplx"), pytest.importorskip("torch")
    (body := tmp_path / "SMPL_NEUTRAL.pkl").write_bytes(pickle.dumps(stand_in_arrays(), protocol=2))
    stored = np.load(write_smpl_sequences(VIDEO, body, tmp_path / "smpl")[3], allow_pickle=False)
    times, truth = true_points(VIDEO, 3, Bodies.keypoints)
    assert (stored["mocap_framerate"], stored["scale"], stored["betas"].shape) == (pytest.approx(25), 1, (10,))
    np.testing.assert_array_equal(stored["origin"], SURVEY_ORIGIN)
    rows = frames_at(times, 25)[::8]
    poses, betas = torch.from_numpy(stored["poses"][rows]), torch.from_numpy(np.tile(stored["betas"], (len(rows), 1)))
    model, translations = smplx.SMPL(str(body), dtype=torch.float64), torch.from_numpy(stored["trans"][rows])
    found = model(betas, poses[:, 3:], poses[:, :3], translations).joints.detach().numpy()
    limbs = [name for name in KEYPOINTS if name.endswith(("elbow", "wrist", "knee", "ankle"))]
    misses = found[:, list(map(JOINTS.index, limbs))] - truth[::8, list(map(KEYPOINTS.index, limbs))]
    assert np.linalg.norm(misses, axis=-1).mean() < 0.02


@pytest.mark.parametrize("write", [write_bvh, write_trc])
def test_nobody_gets_no_file(write, tmp_path):
    assert write(nobody(), tmp_path) == list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("write", [write_animated_glb, write_trc])
def test_each_chunk_is_read_once_and_memory_does_not_follow_the_length(write, tmp_path):
    peaks = []
    for frames in (128, 768):
        spans = {person: range(start, start + 128) for person, start in enumerate(range(0, frames, 128))}
        video = walking([circling((0, 9), 2, 1.2)] * len(spans), np.arange(frames) / 25, spans)
        chunks, read = list(video.chunks), []
        video = replace(video, chunks=Lazy(len(chunks), lambda at, c=chunks, read=read: read.append(at) or c[at]))
        tracemalloc.start()
        write(video, tmp_path / str(frames))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert read == list(range(len(chunks)))
    assert peaks[1] < 1.3 * peaks[0]
