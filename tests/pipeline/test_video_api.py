import gc
import pickle
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
from command_line import files_under, write_keypoints, write_photo
from keypoint_videos import FPS, pictures, truth, write_clip, write_keypoint_video
from PIL import Image

import crowdmesh
from crowdmesh.pipeline.video import running, writing

FOCAL = truth().shots[0].camera.fx


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    write_clip(folder / "clip.mp4"), write_keypoint_video(folder / "k.json")
    return folder


@pytest.fixture(scope="module")
def video(files):
    return crowdmesh.reconstruct(files / "clip.mp4", keypoints=files / "k.json", focal=FOCAL)


def test_a_video_has_its_people_frames_and_tables(video):
    assert isinstance(video, crowdmesh.Video) and isinstance(video.tracks[0], crowdmesh.Track)
    assert repr(video).startswith("<Video 'clip.mp4': 3 people in 20 frames (4.0 s), fixed camera")
    heights = [sorted(track.height for track in each.tracks.values()) for each in (video, truth())]
    assert np.allclose(*heights, atol=0.12)
    table, scene = video.table(), video.frames[10]
    assert isinstance(scene, crowdmesh.Scene) and scene.time == pytest.approx(2)
    assert table["id"][table["frame"] == 10].tolist() == [person.id for person in scene.people] != []
    assert video.people_table()["id"].tolist() == [0, 1, 2]


def test_a_frames_pixels_are_decoded_only_when_they_are_used(video, tmp_path):
    assert "pixels" not in vars(video.frames[3])
    for index in (3, 4, 9, 2, 2, -1):
        errors = [np.abs(video.frames[index].pixels - picture.astype(int)).mean() for picture in pictures()]
        assert np.argmin(errors) == index % 20
    assert np.array_equal(pickle.loads(pickle.dumps(video.frames[5])).pixels, video.frames[5].pixels)
    (overlay,) = video.frames[10].drop(0).save(tmp_path, "overlay")
    drawn = np.asarray(Image.open(overlay).resize((320, 240)))
    assert np.median(np.abs(drawn - pictures()[10].astype(int))) < 8


def test_the_api_and_the_command_write_the_same_files(video, files, command):
    paths = video.save("saved")
    command("reconstruct --focal", FOCAL, "--keypoints", files / "k.json", files / "clip.mp4").succeeded()
    assert files_under("saved") == files_under("out/clip")
    usual = "video.npz tracks.csv people.csv trajectories.txt overlay.mp4 plan.png scene.glb viewer.html footage.mp4"
    assert sorted(path.name for path in paths) == sorted(usual.split()) == sorted(files_under("saved"))
    for path in ("saved", "saved/video.npz"):
        loaded = crowdmesh.load(path)
        assert repr(loaded) == repr(video) and loaded.frames[0].pixels is None
    assert [path.name for path in loaded.save("saved", "scene,viewer")] == ["video.npz", "viewer.html"]
    assert Path("saved/video.npz").read_bytes() == Path("out/clip/video.npz").read_bytes()


def test_nothing_is_left_behind(files, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    opened = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
    monkeypatch.setattr(running, "TemporaryFile", iter(opened).__next__)
    frames = crowdmesh.reconstruct(keypoints=files / "k.json", fps=FPS, start=1, end=2).frames
    gc.collect()
    assert [scene.time for scene in frames] == pytest.approx([1, 1.2, 1.4, 1.6, 1.8]) and not any(tmp_path.iterdir())
    del frames
    gc.collect()
    assert [file.closed for file in opened] == [True, True]


def test_a_videos_calibration_serves_photos_and_videos(video, files, tmp_path):
    video.save(tmp_path, "scene")
    scene = crowdmesh.reconstruct(keypoints=write_keypoints(tmp_path / "a.json"), calibration=tmp_path)
    again = crowdmesh.reconstruct(keypoints=files / "k.json", fps=FPS, end=1, calibration=tmp_path / "video.npz")
    assert np.allclose([scene.world_from_camera, again.world_from_camera[0]], video.world_from_camera[0])


def test_folders_give_videos_only_when_asked(tmp_path, seen_photos, caplog, monkeypatch):
    monkeypatch.setattr(running, "reconstruct_clip", lambda *_: crowdmesh.Video(**vars(truth())))
    write_photo(tmp_path / "a.jpg"), write_clip(tmp_path / "day/b.mp4", 2)
    assert [scene.image for scene in crowdmesh.reconstruct_many(tmp_path)] == ["a.jpg"] and "b.mp4" in caplog.text
    scene, video = crowdmesh.reconstruct_many(tmp_path, videos=True)
    assert (scene.image, video.name) == ("a.jpg", "day/b.mp4")
    assert [each.name for each in crowdmesh.reconstruct_many(tmp_path / "day/b.mp4")] == ["b.mp4"]
    with pytest.raises(crowdmesh.InputError, match="its own table"):
        crowdmesh.table([scene, video])


@pytest.mark.parametrize(
    ("photo", "options", "words"),
    [
        ("clip.mp4", {"boxes": [[1, 1, 50, 90]]}, "an array is for one photo"),
        (None, {"keypoints": np.ones((1, 17, 2)), "fps": 5}, "an array is for one photo"),
        ("clip.mp4", {"fps": 5}, "its own times"),
        ("a.jpg", {"fps": 5}, "not for a photo"),
        ("a.jpg", {"start": 0}, "is for a video"),
    ],
)
def test_options_that_make_no_sense_are_refused(files, photo, options, words):
    with pytest.raises(crowdmesh.InputError, match=words):
        crowdmesh.reconstruct(photo and files / photo, **options)


def test_a_writer_that_fails_stops_the_others(video, tmp_path, monkeypatch):
    started = threading.Event()

    def write(watched, footage, path, body):
        if path.name == "plan.png":
            started.wait()
            raise OSError(28, "No space left on device")
        started.set()
        while True:
            list(footage.frames())

    monkeypatch.setattr(writing, "_write", write)
    monkeypatch.setattr(writing, "core_count", lambda: 2)
    with pytest.raises(crowdmesh.CrowdmeshError, match="No space left"):
        video.save(tmp_path, "overlay,plan")
