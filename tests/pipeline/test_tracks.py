"""People followed through simulated videos, from noisy keypoints, against the exact truth."""

import json
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from keypoint_videos import pictures, write_clip, write_keypoint_video

import crowdmesh
from crowdmesh.export.mp4 import write_mp4
from crowdmesh.geometry.boxes import box_iou
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video import parts, windows
from crowdmesh.pipeline.video.clips import open_clip
from crowdmesh.pipeline.video.running import encode_part
from crowdmesh.scene.calibration import ROLL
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


def spans(video):
    for person, track in video.tracks.items():
        assert video.motion_of(person).frames.tolist() == list(range(track.first_frame, track.last_frame + 1))
    return [(track.first_frame, track.last_frame) for track in video.tracks.values()]


def rewritten(file, folder, change):
    content = json.loads(file.read_text())
    change(content)
    (folder / "changed.json").write_text(json.dumps(content))
    return folder / "changed.json"


def test_windows_before_anyone_comes_are_empty(tmp_path, monkeypatch, file, video):
    def delay(content):
        content["images"] = [{**content["images"][0], "id": i, "file_name": f"{i}.png"} for i in range(16 * FPS)]
        for annotation in content["annotations"]:
            annotation["image_id"] += 10 * FPS

    monkeypatch.setattr(windows, "_MOST_FRAMES", 1)
    np.testing.assert_array_equal(spans(reconstruct(rewritten(file, tmp_path, delay))), np.add(spans(video), 10 * FPS))


def test_people_given_in_every_nth_frame_are_interpolated(tmp_path):
    video = reconstruct(keypoint_file(tmp_path, change=lambda person, frame, own: None if frame % 10 else own))
    assert len(spans(video)) == len(TRUTH.tracks)
    assert not any(rows.inferred.any() for rows in video.motion())


def test_people_given_as_boxes_without_keypoints_are_kept(tmp_path, file):
    def to_boxes(content):
        for annotation in content["annotations"]:
            points = np.reshape(annotation["keypoints"], (-1, 3))[:, :2]
            margin = 0.07 * np.ptp(points[:, 1])
            annotation["bbox"] = [*(points.min(axis=0) - margin), *(np.ptp(points, axis=0) + 2 * margin)]
            annotation["keypoints"] = [0] * 51

    video = reconstruct(rewritten(file, tmp_path, to_boxes), start=2.5, end=3.5)
    assert len(spans(video)) == len(TRUTH.tracks)


def test_a_time_lapse_has_everyone_in_each_frame_with_new_ids(file):
    video = crowdmesh.reconstruct(keypoints=file, camera=CAMERA, fps=0.1, start=450, end=475)
    assert spans(video) == [(frame, frame) for frame in range(3) for _ in TRUTH.tracks]


def test_someone_who_leaves_the_region_and_returns_has_every_frame(file, video):
    boxes = paired(video, WALKER)[1].boxes
    x, (width, height) = boxes[len(boxes) // 2, ::2].mean(), (CAMERA.width, CAMERA.height)
    notch = [(x + 20, height), (x + 20, 9), (x - 20, 9), (x - 20, height)]
    notched = reconstruct(file, region=[(0, 0), (width, 0), (width, height), *notch, (0, height)])
    np.testing.assert_array_equal(paired(notched, WALKER)[1].frames, paired(video, WALKER)[1].frames)


def test_a_cut_is_kept_when_the_next_part_begins_in_its_black_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_SECONDS", 6)
    picture, times = pictures()[0], np.arange(60) / 5
    write_mp4([picture] * 3 + [0 * picture] * 19 + [picture[::-1].copy()] * 38, times, tmp_path / "clip.mp4")
    assert parts.part_ranges(times) == [range(30), range(4, 60)]
    video = crowdmesh.reconstruct(tmp_path / "clip.mp4", keypoints=write_keypoint_video(tmp_path / "people.json"))
    assert [(shot.start, shot.stop) for shot in video.shots] == [(0, 22), (22, 60)]


def test_lines_count_in_a_video_that_begins_in_black(tmp_path):
    people, stds = write_keypoint_video(tmp_path / "people.json"), []
    for black in (0, 2):
        write_mp4([0 * pictures()[0]] * black + pictures()[black:], np.arange(20) / 5, tmp_path / "clip.mp4")
        stds.append(crowdmesh.reconstruct(tmp_path / "clip.mp4", keypoints=people).shots[0].calibration.modes.std(ROLL))
    unlined = crowdmesh.reconstruct(keypoints=people, fps=5).shots[0].calibration.modes.std(ROLL)
    assert max(stds) < 0.8 * unlined


def test_older_weights_work_unless_they_need_their_own_image_encoder(file):
    older = Path(__file__).parents[1] / "relation"
    assert reconstruct(file, weights=older / "weights_format_1.safetensors", start=3, end=3.2).tracks
    with pytest.raises(crowdmesh.InputError, match="their own image encoder"):
        reconstruct(file, weights=older / "weights_format_2.safetensors")


def test_what_a_killed_run_keeps_tells_nothing_of_looks(tmp_path):
    clip = open_clip(write_clip(tmp_path / "clip.mp4", 3), Settings())
    content = BytesIO(encode_part(clip, range(3), Settings()))
    (segment,) = parts.read_part(content)
    assert len(segment.readings) and segment.readings.seen.evidence.given.all()
    columns = {name.removesuffix(".npy").rpartition("/")[2] for name in zipfile.ZipFile(content).namelist()}
    assert not columns & {"age", "feature", "appearance"}
