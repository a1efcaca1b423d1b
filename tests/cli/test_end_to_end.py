import json
from pathlib import Path

import numpy as np
from command_line import CAMERA, GROUND, in_fresh_process, true_bodies, write_keypoints

import crowdmesh
from crowdmesh.demo import followed_in, paint_demo, simulate_demo
from crowdmesh.geometry.boxes import box_around

WATCHED_RUN = """
import sys
contacts = []
sys.addaudithook(lambda event, _: contacts.append(event) if event in {contacts} else None)
from crowdmesh.cli.app import run
assert run({arguments!r}.split()) == 0
assert not contacts, contacts
assert not sys.modules.keys() & {unwanted!r}, sys.modules.keys() & {unwanted!r}
"""
CONTACTS = {"socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "subprocess.Popen"}
NEVER = {"torch", "transformers", "ray", "huggingface_hub"}


def watched(arguments, unwanted, folder):
    return in_fresh_process(WATCHED_RUN.format(contacts=CONTACTS, arguments=arguments, unwanted=unwanted), folder)


def test_the_demo_finds_its_crowd_from_pixels_with_no_connection_and_no_torch(command, tmp_path):
    assert command("models --fetch").status == 0
    printed = watched("demo", NEVER, tmp_path).succeeded()
    truth, scene = paint_demo(), crowdmesh.load("out/demo")
    assert truth.found_in(scene).tolist() == list(range(7)) and len(scene.people) == 7
    assert scene.camera.source in ("estimated", "assumed")
    assert np.abs(scene.bodies.height - truth.heights).max() < 0.2
    distances = np.linalg.norm(truth.positions, axis=1)
    assert all(
        abs(p.distance - d) < min(3 * p.distance_std, 0.3 * d) for p, d in zip(scene.people, distances, strict=True)
    )
    assert "Found 7 of 7" in printed and f"{scene.people[3].height:.2f}" in printed
    usual = {"scene.json", "scene.glb", "overlay.jpg", "plan.png", "viewer.html", "people.csv"}
    assert {path.name for path in Path("out/demo").iterdir()} == usual | {"painted.png"}


def test_the_video_demo_follows_its_people_with_no_connection_and_no_torch(command, tmp_path):
    assert command("models --fetch").status == 0
    printed = watched("demo --video", NEVER, tmp_path).succeeded()
    video, truth = crowdmesh.load("out/demo-video"), simulate_demo()
    people = followed_in(video, truth)
    assert sorted(person.number for person in people) == list(video.tracks) and "Found 5 of 5" in printed
    assert all(person.share > 0.8 for person in people)
    assert all(abs(each.found_metres - each.true_metres) < 0.4 + 0.15 * each.true_metres for each in people)
    assert video.shots[0].camera_motion == "carried" and Path("out/demo-video/painted.mp4").exists()


def test_a_keypoint_run_loads_no_model_runtime(tmp_path):
    write_keypoints(tmp_path / "k.json")
    unwanted = NEVER | {"onnxruntime", "av", "crowdmesh.tracking"}
    watched("reconstruct --keypoints k.json --outputs scene,csv,npz", unwanted, tmp_path).succeeded()


def test_the_import_and_the_help_are_light(tmp_path):
    assert "reconstruct" in watched("--help", NEVER | {"numpy"}, tmp_path).succeeded()


def test_evaluate_scores_what_reconstruct_wrote(command):
    command("reconstruct --focal 300 --outputs scene --keypoints", write_keypoints("k.json")).succeeded()
    bodies = true_bodies()
    positions = bodies.pelvis - GROUND.elevation(bodies.pelvis)[:, None] * GROUND.normal
    boxes = box_around(CAMERA.project(bodies.outline()))
    people = [{"box": box, "position": at} for box, at in zip(boxes.tolist(), positions.tolist(), strict=True)]
    frames = [{"image": name, "people": people} for name in ("a.jpg", "never_run.jpg")]
    Path("truth.json").write_text(json.dumps({"frames": frames}))
    figures = json.loads(command("evaluate out truth.json --json").succeeded())
    assert (figures["recall"], figures["d_ord"]) == (50, 100) and figures["position_median_pct"] < 10
    assert "pa_ppds" in command("evaluate out truth.json").succeeded()


def test_view_opens_the_page(command, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    command("reconstruct --outputs scene --keypoints", write_keypoints("k.json", ["a.jpg", "b.jpg"])).succeeded()
    command("view").succeeded(), command("view out/a").succeeded()
    assert opened == [Path(page).absolute().as_uri() for page in ("out/index.html", "out/a/viewer.html")]
