import csv
import json
import signal
from pathlib import Path

import numpy as np
import pytest
from command_line import files_under, in_fresh_process, write_photo
from keypoint_videos import FPS, pictures, truth, write_clip, write_keypoint_video
from PIL import Image
from ray_cluster import cluster  # noqa: F401
from smpl_stand_in import stand_in_arrays

import crowdmesh
from crowdmesh.batch import videos
from crowdmesh.batch.collection import Collection
from crowdmesh.batch.discovery import find_sources
from crowdmesh.batch.store import ResultStore
from crowdmesh.errors import InputError
from crowdmesh.export.mp4 import write_mp4
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video import parts, running
from crowdmesh.scene.records import Observations

KEYPOINTS = f"reconstruct --keypoints k.json --fps {FPS} --focal {truth().shots[0].camera.fx:.0f} --outputs scene"
PART_SECONDS = 4
KILLED_RUN = f"""
import os, signal
from crowdmesh.cli.app import run
from crowdmesh.pipeline.video import parts, running
parts.PART_SECONDS, calls, observe = {PART_SECONDS}, [], running.observe_part
def dying(*arguments):
    if len(calls) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    calls.append(1)
    return observe(*arguments)
running.observe_part = dying
run({KEYPOINTS!r}.split())
"""


@pytest.fixture
def observed(command, monkeypatch):
    """Lists the last frame of each part that is observed. `k.json` has one part."""
    ends, observe = [], running.observe_part
    monkeypatch.setattr(running, "observe_part", lambda *a: ends.append(a[1].stop) or observe(*a))
    monkeypatch.setattr(parts, "PART_SECONDS", PART_SECONDS)
    write_keypoint_video("k.json")
    return ends


@pytest.fixture
def nobody(monkeypatch):
    """In place of the detector, for videos."""
    monkeypatch.setattr(parts.Follower, "step", lambda *_: None)
    monkeypatch.setattr(parts.Follower, "finish", lambda _: [Observations.none()])


def unfinished(out="out"):
    return sorted(Path(out).glob(".crowdmesh/*/*.npz"), key=lambda path: path.stat().st_mtime_ns)


def found(*paths, **options):
    return {str(source.name): source.kind for source in find_sources([*map(Path, paths)], Settings(**options))}


def test_a_killed_run_resumes_and_ends_with_the_same_bytes(command, observed, tmp_path):
    write_keypoint_video("k.json", 12)
    command(KEYPOINTS, "-o", "whole").succeeded()
    first, _, last = observed
    assert in_fresh_process(KILLED_RUN, tmp_path).status == -signal.SIGKILL
    assert len(unfinished()) == 2 and not files_under("out")
    content = bytearray(unfinished()[0].read_bytes())
    content[len(content) // 4 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 4)
    unfinished()[0].write_bytes(content)
    command(KEYPOINTS).succeeded()
    assert observed[3:] == [first, last]
    assert files_under("out") == files_under("whole") and not any(map(Path.is_dir, Path("out/.crowdmesh").iterdir()))


def test_a_cluster_gives_the_same_bytes(command, observed, cluster):  # noqa: F811
    write_keypoint_video("k.json", 12)
    command(KEYPOINTS, "-o", "local").succeeded()
    assert command(KEYPOINTS, "--ray", cluster).status == 0
    assert len(observed) == 3 and files_under("out") == files_under("local")


def test_parts_may_come_back_in_any_order_among_other_videos(command, observed, nobody, monkeypatch):
    monkeypatch.setattr(parts, "PART_SECONDS", 2)
    write_clip("in/a.mp4"), write_clip("in/b.mp4", 18), write_clip("in/short.mp4", 3)
    command("reconstruct in --outputs csv,bvh -o local").succeeded()

    def backwards(work, jobs, _):
        jobs = list(jobs)
        for job in jobs[::-2] + jobs[-2::-2]:
            results.append(work(job))
            yield job, results[-1]

    results = []
    monkeypatch.setattr("crowdmesh.batch.collection.run_jobs", backwards)
    assert "3 videos: 3 reconstructed" in command("reconstruct in --outputs csv,bvh --ray any").succeeded()
    assert [sorted(files) for _, files in results if files] == [["people.csv", "tracks.csv", "video.npz"]]
    assert len(observed) == 10 and files_under("out") == files_under("local")


def test_a_wrong_number_loses_no_part_but_another_lens_is_observed_anew(command, observed):
    command(KEYPOINTS, "--drop", 9).refused("drop 9", "3 people")
    command(KEYPOINTS, "--height", "8=1.7").refused("person 8")
    assert len(observed) == 1
    command(KEYPOINTS, "--drop", 9, "--focal", 400).refused("drop 9")
    command(KEYPOINTS, "--drop", 1, "--height", "0=1.9", "--region", "0,0,320,240").succeeded()
    tracks = crowdmesh.load("out/k").tracks
    assert len(observed) == 2 and list(tracks) == [0, 2] and tracks[0].height == pytest.approx(1.9, abs=0.02)
    assert not unfinished()


def test_more_outputs_and_a_failed_writer_need_no_second_reconstruction(command, observed, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("crowdmesh.export.tracks.write_mot", full)
        command(f"{KEYPOINTS},mot,trajectories").refused("no space left")
    assert not files_under("out")
    monkeypatch.setattr(videos, "solve_video", None)
    assert "3 people" in command(f"{KEYPOINTS},mot").succeeded()
    assert "already done" in command(f"{KEYPOINTS},mot").succeeded()
    command(f"{KEYPOINTS},trc").succeeded()
    before = files_under("out")
    Path("out/k/trc/person_1.trc").unlink()
    command(f"{KEYPOINTS},trajectories").succeeded(), command(f"{KEYPOINTS},trc").succeeded()
    assert files_under("out").items() > before.items() and len(before) == 5 and len(observed) == 1


def test_another_body_redoes_only_its_own_output(command, observed, monkeypatch):
    def write(video, body, folder):
        folder.mkdir(parents=True)
        (folder / "person_0.npz").write_bytes(body.read_bytes()[-100:])
        return [folder / "person_0.npz"]

    monkeypatch.setattr("crowdmesh.pipeline.video.writing.write_smpl_sequences", write)
    command(KEYPOINTS).succeeded()
    for index in range(2):
        np.savez("smpl.npz", **stand_in_arrays(), **{f"note{index}": 0})
        command(KEYPOINTS, "--body", "smpl.npz").succeeded()
        assert Path("out/k/smpl/person_0.npz").read_bytes() == Path("smpl.npz").read_bytes()[-100:]
    assert "already done" in command(KEYPOINTS, "--body", "smpl.npz").succeeded() and len(observed) == 1


def test_no_stale_file_stays_and_no_other_is_touched(command, observed):
    command(f"{KEYPOINTS},bvh,trc").succeeded()
    Path("out/k/bvh/notes.txt").write_text("mine")
    command(f"{KEYPOINTS},bvh --drop 2").succeeded()
    assert sorted(files_under("out/k")) == ["bvh/notes.txt", "bvh/person_0.bvh", "bvh/person_1.bvh", "video.npz"]
    assert not Path("out/k/trc").exists()
    Path("out/k/bvh/person_2.bvh").write_text("mine")
    before = files_under("out")
    command(f"{KEYPOINTS},bvh --force").refused("person_2.bvh", "in the way")
    assert files_under("out") == before
    Path("out/k/bvh/person_0.bvh").write_text("edited")
    command(f"{KEYPOINTS},bvh --drop 1 2").refused("person_0.bvh", "--force")
    Path("other/k/bvh").mkdir(parents=True)
    assert "other/k-2" in command(KEYPOINTS, "-o", "other").succeeded()


def test_one_run_at_a_time_has_a_video(command, observed):
    store = ResultStore(Path("out"), find_sources([], Settings(keypoints="k.json", fps=FPS)))
    with store.workspace(0):
        command(KEYPOINTS).refused("k.json", "another run")


def test_manifests_of_the_first_release_still_count(command, seen_photos):
    command("reconstruct --outputs scene", write_photo("a.jpg")).succeeded()
    (path,) = Path("out/.crowdmesh").glob("*.json")
    path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "folders"}))
    assert "already done" in command("reconstruct --outputs scene a.jpg").succeeded()


def test_progress_rises_through_every_stage_and_ends(observed):
    write_keypoint_video("k.json", 12)
    settings, shown = Settings(keypoints="k.json", fps=FPS), {}
    collection = Collection(find_sources([], settings), Path("out"), settings, "mot")
    list(collection.run(progress=lambda task, done, total: shown.setdefault(task, []).append(done / total)))
    assert list(shown) == [f"k.json: {task}" for task in ("finding people", "placing people", "writing outputs")]
    assert all(shares == sorted(shares) and shares[-2] < shares[-1] == 1 for shares in shown.values())
    assert len(shown["k.json: finding people"]) > 60


def test_a_mixed_folder_gives_each_its_outputs_and_names_a_damaged_video(command, seen_photos, nobody):
    write_photo("in/a.jpg"), write_clip("in/day/b.mp4", 3), write_clip("in/cut.mp4")
    Path("in/cut.mp4").write_bytes(Path("in/cut.mp4").read_bytes()[:-2000])
    ran = command("reconstruct in -o in/out --outputs csv,viewer,obj,bvh,overlay")
    ran.refused("cut.mp4", "damaged or cut short at 3.")
    assert "1 photo and 2 videos: 1 failed, 2 reconstructed" in ran.out and "nobody found in 3 frames" in ran.out
    assert {*files_under("in/out/a")} == {"people.csv", "viewer.html", "scene.obj", "overlay.jpg"}
    of_video = "video.npz people.csv tracks.csv viewer.html footage.mp4 overlay.mp4"
    assert {*files_under("in/out/day/b")} == {*of_video.split()}
    with Path("in/out/people.csv").open(encoding="utf-8-sig") as table:
        assert [row["folder"] for row in csv.DictReader(table)] == ["a"]
    assert "1 photo and 1 video" in Path("in/out/index.html").read_text()
    assert "2 already done" in command("reconstruct in -o in/out --outputs csv,viewer,obj,bvh,overlay").out
    command("reconstruct in/out/day/b/overlay.mp4").refused("made by crowdmesh")


def test_damage_that_shows_only_when_decoded_keeps_the_parts_before_it(command, observed, monkeypatch):
    write_keypoint_video("k.json", 12)
    observe = running.observe_part

    def damaged(clip, frames, *more):
        if 30 in frames:
            raise InputError("k.json", "damaged at 6 s")
        return observe(clip, frames, *more)

    monkeypatch.setattr(running, "observe_part", damaged)
    command(KEYPOINTS).refused("damaged at 6 s")
    assert len(observed) == len(unfinished()) == 1


def test_what_only_looks_like_an_input_is_left_out(command, caplog):
    write_photo("in/IMG_1.jpg"), write_clip("in/IMG_1.MOV", 15), write_clip("in/alone.mov", 15)
    write_photo("in/long.jpg"), write_photo("in/measures/heatmap.png"), write_photo("in/measures/mine.png")
    write_mp4(pictures()[:2], np.array([0, 9.0]), Path("in/long.mp4"))
    Path("in/measures/.crowdmesh-measures").touch()
    Path("in/app.ts").write_text("Graph.draw();\n" * 99), Path("in/tv.ts").write_bytes(b"G@\0\x10" * 99)
    crowdmesh.Video(**vars(truth())).save("in/saved", "scene")
    write_photo("in/saved/plan.png"), write_clip("in/saved/footage.mp4", 2)
    assert {*found("in")} == {"IMG_1.jpg", "long.jpg", "alone.mov", "long.mp4", "tv.ts", "measures/mine.png"}
    assert "IMG_1.MOV" in caplog.text and "Live Photo" in caplog.text and "app.ts" not in caplog.text
    assert found("in/IMG_1.MOV") == {"IMG_1.MOV": "video"}


def test_a_folder_of_frames_is_one_video_and_takes_keypoints_by_name(command, observed):
    Path("in/take.1").mkdir(parents=True)
    for number, picture in enumerate(pictures(), 5):
        Image.fromarray(picture).save(f"in/take.1/{number}.png", compress_level=0)
    write_keypoint_video("k.json", first=5, left_out=[10])
    command(KEYPOINTS, "in", "--start", 1).succeeded()
    video = crowdmesh.load("out/take.1")
    assert (video.name, video.first_frame, len(video.frames)) == ("take.1", 5, 15)
    assert [video.frames[frame].inferred.tolist() for frame in (4, 5)] == [[False] * 3, [True] * 3]
    assert "already done" in command(KEYPOINTS, "in", "--start", 1).succeeded()
    assert "out/take.1:" in command(KEYPOINTS, "in/take.1", "--end", 0.5).succeeded()


def test_boxes_and_a_turn_reach_the_frames(command, monkeypatch):
    asked = []

    def perceive(photo, detector, pose, device, boxes):
        asked.append((photo.width, boxes.tolist()))
        return Observations.none()

    monkeypatch.setattr(parts, "perceive", perceive)
    Path("b.csv").write_text("frame,x0,y0,x1,y1\n0,5,5,50,90\n2,7,5,52,190\n")
    command("reconstruct --boxes b.csv --turn 90 --outputs scene", write_clip("a.mp4", 3)).succeeded()
    assert asked == [(240, [[5, 5, 50, 90]]), (240, []), (240, [[7, 5, 52, 190]])]


REFUSALS = {
    "a.mp4 --fps 5": "has its own times",
    "a.jpg --fps 5": "give the folder",
    "a.jpg --start 1": "start: is for a video",
    "--keypoints k.json --end 1": "only with fps",
    "--keypoints k.json --fps 0": "not a frame rate",
    "--keypoints k.json --fps 5 --turn 90": "no picture to turn",
    "--keypoints k.json --fps 5 --start 9": "after its last frame",
    "a.mp4 --ground none": "a.mp4: a video's people are followed on the ground",
    "a.mp4 --start 0.2 --end 0.1": "must be after the start",
    "a.mp4 --outputs obj": "'obj' is only for photos",
    "a.jpg --outputs bvh": "'bvh' is only for videos",
    "a.mp4 --body k.json": "k.json",
    "a.mp4 --control-points gone.csv": "gone.csv",
    "a.mp4 a.jpg --drop 1": "for one photo or video",
    "a.mp4 a.jpg --keypoints k.json": "of one video",
    "a.mp4 --keypoints k.json": "the video has 2 frames",
    "gone.mp4": "gone.mp4: no such file",
}


@pytest.mark.parametrize(("line", "words"), REFUSALS.items())
def test_each_mistake_gets_one_line_before_any_work(command, observed, line, words):
    write_photo("a.jpg"), write_clip("a.mp4", 2)
    command(f"reconstruct {line}").refused(words)
    assert not observed and not Path("out").exists()
