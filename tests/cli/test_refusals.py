import socket
from pathlib import Path

import pytest
from command_line import write_camera, write_keypoints, write_photo

REFUSALS = {
    "reconstruct": "give a photo",
    "reconstruct gone.jpg": "gone.jpg: no such file",
    "reconstruct junk.jpg": "junk.jpg: not a JPEG",
    "reconstruct empty": "empty: holds no photos",
    "reconstruct a.jpg --camera large.json": "640×480 pixels, but the photo is 320×240",
    "reconstruct a.jpg b.jpg --camera gone.json": "gone.json: no such file",
    "reconstruct a.jpg b.jpg --camera junk.json": "junk.json",
    "reconstruct a.jpg b.jpg --weights junk.jpg": "cannot be read as weights",
    "reconstruct a.jpg --focal 300 --fov 60": "focal and fov",
    "reconstruct a.jpg --focal nan": "focal",
    "reconstruct a.jpg --focal 24": "focal",
    "reconstruct a.jpg --fov 200": "fov",
    "reconstruct a.jpg --focal wide": "--focal",
    "reconstruct a.jpg --ground sky": "--ground",
    "reconstruct a.jpg --ground none --depth d.npy": "depth",
    "reconstruct a.jpg --outputs scene,fbx": "'fbx' is not one of",
    "reconstruct a.jpg --outputs smpl": "SMPL",
    "reconstruct a.jpg b.jpg --body junk.json": "junk.json",
    "reconstruct a.jpg --height 180": "PERSON=METRES",
    "reconstruct a.jpg --height 0=180": "not a height in metres",
    "reconstruct a.jpg --height 0=1.8 --height 0=1.6": "given twice, as 1.8 and 1.6",
    "reconstruct --keypoints k.json --camera-height 170": "camera height 170: must be in metres",
    "reconstruct a.jpg b.jpg --calibration junk.json": "not a crowdmesh scene",
    "reconstruct a.jpg --height 7=1.8": "person 7",
    "reconstruct a.jpg b.jpg --height 0=1.8": "for one photo",
    "reconstruct a.jpg b.jpg --pitch 100": "pitch",
    "reconstruct a.jpg b.jpg -o junk.jpg/out": "cannot write there",
    "reconstruct b.jpg --keypoints k.json": "has no keypoints for it",
    "reconstruct --keypoints k.json --camera large.json": "640×480",
    "reconstruct --keypoints k.json --pose p.safetensors": "keypoints and pose",
    "reconstruct --keypoints k.json --ground depth": "needs the photo",
    "reconstruct a.jpg --ray local": "running one",
    "reconstruct a.jpg --camrea x": "--camera",
    "place gone.npz -o p.npz": "gone.npz",
    "evaluate empty gone.json": "gone.json",
    "view empty": "holds no result",
    "rekonstruct": "reconstruct",
}


@pytest.mark.parametrize(("line", "words"), REFUSALS.items())
def test_each_mistake_gets_one_line(command, seen_photos, line, words):
    write_photo("a.jpg"), write_photo("b.jpg"), write_keypoints("k.json")
    write_camera("large.json", width=640, height=480, cx=320, cy=240)
    Path("junk.jpg").write_text("junk"), Path("junk.json").write_text("junk"), Path("empty").mkdir()
    command(line).refused(words)
    assert not Path("out").exists()


def test_keypoints_for_another_size_of_photo_are_refused(command):
    write_keypoints("k.json").write_text(Path("k.json").read_text().replace('"width": 320', '"width": 640'))
    command("reconstruct --keypoints k.json", write_photo("a.jpg")).refused("640×240", "320×240")


@pytest.mark.parametrize(("name", "cause"), [("gone.safetensors", "No such file"), ("pose.tflite", "no longer read")])
def test_a_wrong_model_file_is_one_line_for_a_whole_batch(command, name, cause):
    command(f"reconstruct --pose {name}", write_photo("a.jpg"), write_photo("b.jpg")).refused(name, cause)


def test_no_network_at_first_use_is_one_line_for_a_whole_batch(command, monkeypatch, tmp_path):
    from crowdmesh.perception.detect import load_detector

    monkeypatch.setenv("CROWDMESH_HOME", str(tmp_path / "models"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    load_detector.cache_clear()
    command("reconstruct", write_photo("a.jpg"), write_photo("b.jpg")).refused("cannot download", "network")
    command("models --fetch").refused("cannot download")
    assert "Apache-2.0" in command("models").succeeded()


def test_a_cluster_that_is_not_there_is_one_line(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        command(f"reconstruct --ray {address}", write_photo("a.jpg")).refused(address)
