"""People followed through simulated videos, from noisy keypoints, against the exact truth."""

import json
import zipfile
from io import BytesIO

import numpy as np
import pytest
from keypoint_videos import write_clip

import crowdmesh
from crowdmesh.geometry.boxes import box_iou
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video import parts, windows
from crowdmesh.pipeline.video.clips import open_clip
from crowdmesh.pipeline.video.running import encode_part
from crowdmesh.simulation.videos import simulate_video

FPS = 15
TRUTH = simulate_video(np.random.default_rng(3), 6, FPS, 5, jumpers=1, actions=("walk", "stand", "walk", "run"))
CAMERA, GROUND = TRUTH.shots[0].camera, TRUTH.shots[0].calibration.ground
JUMPER, WALKER, STANDER = (
    next(person for person in TRUTH.tracks if test(TRUTH.motion_of(person)))
    for test in (
        lambda rows: rows.elevation.max() > 0.3,
        lambda rows: 0.7 < np.linalg.norm(rows.velocity, axis=1).mean() < 2 and len(rows) > 5 * FPS,
        lambda rows: rows.elevation.max() < 0.1 and abs(rows.velocity).max() < 0.1,
    )
)


def keypoint_file(folder, truth=TRUTH, change=lambda person, frame, points: points, reverse=False):
    """With half a pixel of noise. `change` may spoil someone's keypoints, or hide them by giving None."""
    rng, annotations = np.random.default_rng(0), []
    for rows in truth.motion():
        points = CAMERA.project(rows.bodies.keypoints()[:, :17]) + rng.normal(0, 0.5, (len(rows), 17, 2))
        for person, frame, own in zip(rows.ids, rows.frames.tolist(), points, strict=True):
            if CAMERA.holds(own).all() and (own := change(person, frame, own)) is not None:
                annotations.append({"image_id": frame, "keypoints": np.c_[own, np.full(17, 2)].ravel().tolist()})
    size = {"width": CAMERA.width, "height": CAMERA.height}
    images = [{"id": frame, "file_name": f"{frame}.png", **size} for frame in range(len(truth.times))]
    path = folder / "keypoints.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations[:: -1 if reverse else 1]}))
    return path


def reconstruct(file, **options):
    return crowdmesh.reconstruct(keypoints=file, fps=FPS, **{"camera": CAMERA, **options})


def paired(video, person):
    """The true rows of a person and the found ones, in the frames of the track that has them in the middle."""
    true = TRUTH.motion_of(person)
    middle = video.frames[true.frames[len(true) // 2]]
    found = video.motion_of(middle.ids[box_iou(middle.boxes, true.boxes[len(true) // 2]).argmax()])
    return true[np.isin(true.frames, found.frames)], found


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return keypoint_file(tmp_path_factory.mktemp("tracks"))


@pytest.fixture(scope="module")
def video(file):
    return reconstruct(file, camera_height=GROUND.offset)


def test_everyone_keeps_one_id_height_and_their_true_path(video):
    assert list(video.tracks) == list(range(len(TRUTH.tracks)))
    assert sorted(firsts := [track.first_frame for track in video.tracks.values()]) == firsts
    for person in TRUTH.tracks:
        true, found = paired(video, person)
        distance = np.linalg.norm(true.places.position, axis=1)
        error = np.linalg.norm(found.places.position - true.places.position, axis=1)
        assert np.median(error / distance) < 0.03
        assert (error < 2 * found.places.distance_std).all()
        assert np.ptp(found.bodies.height) == 0 and np.ptp(found.bodies.shape, axis=0).max() == 0
        assert found.bodies.height[0] == pytest.approx(true.bodies.height[0], rel=0.04)
        assert np.linalg.norm(found.velocity - true.velocity, axis=1).mean() < 0.25
        assert abs((found.facing - true.facing + 180) % 360 - 180).mean() < 15


def test_planted_feet_are_still_and_a_jump_is_kept(video):
    for person in (WALKER, STANDER):
        true, found = paired(video, person)
        ankles = video.to_world(found.frames, found.bodies.keypoints()[:, 15:17])
        moves = np.linalg.norm(np.diff(ankles, axis=0), axis=-1)[true.planted[1:] & true.planted[:-1]]
        assert np.median(moves) < 0.005
    assert np.ptp(found.places.position, axis=0).max() < 0.05
    true, found = paired(video, JUMPER)
    rise = [np.ptp(GROUND.elevation(rows.bodies.pelvis)[[0, true.elevation.argmax()]]) for rows in (true, found)]
    assert rise[1] == pytest.approx(rise[0], abs=0.05)
    assert video.frames[true.frames[true.elevation.argmax()]].select([found.ids[0]]).people[0].support == "airborne"


def test_someone_hidden_is_carried_through_and_marked(tmp_path):
    hidden = range(2 * FPS, 4 * FPS)
    file = keypoint_file(
        tmp_path, change=lambda person, frame, own: None if person == WALKER and frame in hidden else own
    )
    video = reconstruct(file, camera_height=GROUND.offset)
    true, found = paired(video, WALKER)
    assert len(video.tracks) == len(TRUTH.tracks)
    assert found.frames[found.inferred].tolist() == list(hidden)
    assert np.linalg.norm(found.places.position - true.places.position, axis=1).max() < 0.5


def test_a_frame_with_swapped_sides_turns_nobody_round(tmp_path, video):
    swapped = [0, *(((np.arange(16)) ^ 1) + 1)]
    file = keypoint_file(tmp_path, change=lambda person, frame, own: own[swapped] if frame % 11 == 5 else own)
    for person in (WALKER, STANDER):
        clean, found = paired(video, person)[1], paired(reconstruct(file, camera_height=GROUND.offset), person)[1]
        assert abs((found.facing - clean.facing + 180) % 360 - 180).max() < 20


def test_the_order_of_people_in_a_frame_does_not_matter(tmp_path, video):
    again = reconstruct(keypoint_file(tmp_path, reverse=True), camera_height=GROUND.offset)
    for person in video.tracks:
        np.testing.assert_allclose(
            again.motion_of(person).bodies.pelvis, video.motion_of(person).bodies.pelvis, 0, 1e-3
        )


def test_parts_and_windows_join_without_a_seam(tmp_path, monkeypatch):
    truth = simulate_video(np.random.default_rng(5), 24, FPS, 3, actions=("walk", "stand", "pause"))
    file = keypoint_file(tmp_path, truth)
    whole = reconstruct(file)
    monkeypatch.setattr(parts, "PART_SECONDS", 8)
    monkeypatch.setattr(windows, "_MOST_FRAMES", 1)
    cut = reconstruct(file, calibration=whole.shots[0].calibration, camera=None)
    assert len(cut.chunks) > 3 * len(whole.chunks)
    assert cut.tracks.keys() == whole.tracks.keys()
    for person in whole.tracks:
        ours, theirs = cut.motion_of(person), whole.motion_of(person)
        np.testing.assert_array_equal(ours.frames, theirs.frames)
        apart = ours.places.position - theirs.places.position
        assert abs(apart).max() < 0.15 and abs(np.diff(apart, axis=0)).max() < 0.01


def test_facts_and_corrections_go_by_ids(file, video):
    kept = list(video.tracks)[1:]
    tall = reconstruct(file, heights={kept[0]: 2.0}, drop=[0])
    assert list(tall.tracks) == kept
    assert tall.tracks[kept[0]].height == pytest.approx(2.0, abs=0.01)
    assert [tall.tracks[person].first_frame for person in kept] == [video.tracks[each].first_frame for each in kept]

    left = reconstruct(file, region=(0, 0, CAMERA.width / 2, CAMERA.height))
    for person in left.tracks:
        ends = left.motion_of(person).boxes[[0, -1]]
        assert (ends[:, ::2].mean(axis=1) < CAMERA.width / 2 + 20).all()
    assert 0 < len(left.table()["id"]) < len(video.table()["id"])
    with pytest.raises(crowdmesh.InputError, match="drop 9: the video has 5 people"):
        reconstruct(file, drop=[9])


@pytest.mark.parametrize("drop", [[], range(5)])
def test_control_points_give_the_users_frame(file, drop):
    spots = np.array([(-3, 7, 0), (3, 7, 0), (4, 12, 0), (-4, 12, 0), (0, 9, 0.0)])
    offset = np.array([500_000.0, 5_000_000, 0])
    points = np.c_[CAMERA.project(GROUND.world_from_camera.inv().apply(spots)), (spots + offset)[:, :2]]
    video = reconstruct(file, camera=None, control_points=points, drop=drop)
    assert video.shots[0].camera.fx == pytest.approx(CAMERA.fx, rel=0.03)
    for person in () if drop else TRUTH.tracks:
        true, found = paired(video, person)
        miss = video.to_world(found.frames, found.places.position) - TRUTH.to_world(true.frames, true.places.position)
        assert np.median(np.linalg.norm(miss - offset, axis=1)) < 0.25


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_a_video_of_a_few_frames_has_its_people(file, frames):
    video = reconstruct(file, start=3, end=3 + (frames - 0.5) / FPS)
    assert [len(scene.people) for scene in video.frames] == [len(TRUTH.tracks)] * frames


def test_what_a_killed_run_keeps_tells_nothing_of_looks(tmp_path):
    clip = open_clip(write_clip(tmp_path / "clip.mp4", 3), Settings())
    content = BytesIO(encode_part(clip, range(3), Settings()))
    (segment,) = parts.read_part(content)
    assert len(segment.readings) and segment.readings.seen.evidence.given.all()
    columns = {name.removesuffix(".npy").rpartition("/")[2] for name in zipfile.ZipFile(content).namelist()}
    assert not columns & {"age", "feature", "appearance"}
