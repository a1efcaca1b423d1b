import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import CAMERA, GROUND, files_under, true_bodies, write_keypoints, write_photo
from PIL import Image
from ray_cluster import cluster  # noqa: F401
from smpl_stand_in import stand_in_arrays

import crowdmesh
from crowdmesh import annotating
from crowdmesh.body.skeleton import keypoint_similarity
from crowdmesh.cli.app import run
from crowdmesh.geometry.camera import perspective
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.observing import read_box
from crowdmesh.photo import open_photo
from crowdmesh.relation.architecture import load_network, shipped_network
from crowdmesh.simulation.pictures import paint_crowd
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.crops import cut_crops, read_crop
from crowdmesh.training.datasets import labelled_dataset
from crowdmesh.training.labels import encode_labels, read_labels

QUICK = "--steps 2 --batch 2 -o run"
OLD_WEIGHTS = Path(__file__).parents[1] / "relation" / "weights_format_1.safetensors"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two photos, their keypoints, and the labels made of them."""
    folder = tmp_path_factory.mktemp("data")
    for name in "ab":
        write_photo(folder / "photos" / f"{name}.jpg")
    keypoints = write_keypoints(folder / "keypoints.json", ("a.jpg", "b.jpg"))
    options = ["--keypoints", keypoints, "--focal", 300, "--steps", 2, "--no-masks", "-o", folder / "labels"]
    assert run(["annotate", *map(str, [folder / "photos", *options])]) == 0
    return folder


@pytest.fixture
def mocap(tmp_path, monkeypatch):
    """A folder whose motion is stood in for by a few recipes."""
    monkeypatch.setattr("crowdmesh.simulation.repertoire._RECIPE_POSES", 20)
    build = Repertoire.build
    monkeypatch.setattr(Repertoire, "build", lambda model, _, rng: build(model, [], rng))
    (tmp_path / "mocap").mkdir()
    (tmp_path / "mocap" / "clip.bvh").touch()


def test_labels_pair_each_body_with_its_own_keypoints(data):
    scene, seen, crops = read_labels(data / "labels" / "a" / "scene.json")
    np.testing.assert_allclose(CAMERA.project(scene.bodies.keypoints())[:, :17], seen.keypoints[:, :17], atol=2.5)
    np.testing.assert_allclose([Image.open(io.BytesIO(crop)).getpixel((112, 112)) for crop in crops], 128, atol=2)
    batch = labelled_dataset(data / "labels").source(False)(4, np.random.default_rng(0))
    np.testing.assert_array_equal(batch.truth.crowd, np.repeat(range(4), 3))
    np.testing.assert_allclose(
        perspective(batch.truth.keypoints)[:, :17], batch.observations.keypoints[:, :17], atol=0.01
    )


def test_a_large_crowd_is_learned_in_neighbourhoods(command, tmp_path):
    points = CAMERA.project(true_bodies().keypoints())[2, :17]
    people = [
        {"image_id": 1, "keypoints": np.c_[points + np.array([30 * i, 0]), np.full(17, 2)].ravel().tolist()}
        for i in range(30)
    ]
    Path("row.json").write_text(
        json.dumps({"images": [{"id": 1, "width": 1200, "height": 240}], "annotations": people})
    )
    assert "no depth ordering" in command("annotate --keypoints row.json --focal 900 --steps 0").succeeded()
    batch = labelled_dataset(tmp_path / "labels").source(False)(5, np.random.default_rng(0))
    np.testing.assert_array_equal(batch.truth.crowd, np.repeat(range(5), 11))
    assert np.ptp(batch.observations.keypoints[:, 0, 0].reshape(5, 11), axis=1).max() < 12 * 30 / 900


def test_an_interrupted_annotation_goes_on_with_the_unfinished_photos(command, data, monkeypatch):
    line, calls, real = f"annotate --keypoints {data}/keypoints.json --steps", [], annotating.annotate

    def interrupted_once(*arguments):
        calls.append(arguments[0][0][0].image)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(annotating, "annotate", interrupted_once)
    monkeypatch.setattr(annotating, "PHOTOS_AT_ONCE", 1)
    assert command(line, 1).status == 130
    assert "1 already done, 1 annotated" in command(line, 1).succeeded()
    assert calls == ["a.jpg", "b.jpg", "b.jpg"]
    assert "2 annotated" in command(line, 0).succeeded()


def test_segmentations_follow_their_people_into_the_masks(command, monkeypatch):
    document, given = json.loads(write_keypoints("k.json").read_text()), []
    for person in document["annotations"]:
        x, y, width, height = person["bbox"]
        person["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    Path("k.json").write_text(json.dumps(document))
    monkeypatch.setattr(annotating, "annotate", lambda photos, *_: given.extend(photos) or [photos[0][0]])
    command("annotate --keypoints k.json").succeeded()
    ((scene, _, masks),) = given
    x, y = ((scene.boxes[:, :2] + scene.boxes[:, 2:]) / 2 * masks.shape[1] / 320).astype(int).T
    np.testing.assert_array_equal(masks[y, x], range(3))


@pytest.mark.parametrize("count", [0, 1])
def test_nobody_and_one_person_can_be_annotated(command, count):
    document = json.loads(write_keypoints("k.json").read_text())
    Path("k.json").write_text(json.dumps(document | {"annotations": document["annotations"][:count]}))
    command("annotate --keypoints k.json --steps 2", write_photo("a.jpg")).succeeded()
    assert [len(part) for part in read_labels(Path("labels/a/scene.json"))[1:]] == [count, count]


def test_a_cluster_makes_the_same_labels(command, data, cluster):  # noqa: F811
    options = f"--keypoints {data}/keypoints.json --focal 300 --steps 2 --no-masks --ray {cluster}"
    command(f"annotate {data}/photos {options}").succeeded()
    here, there = (crowdmesh.load(folder / "a").bodies.keypoints() for folder in (data / "labels", Path("labels")))
    np.testing.assert_allclose(there, here, atol=2e-3)


def test_a_mix_trains_the_chosen_architecture_and_reconstruct_uses_it(command, data, mocap):
    line = f"train --mocap mocap --pictures 0 --labels {data}/labels --mix 1,1 --scales 3,1 --rounds 1 {QUICK}"
    command(line).succeeded()
    network, files = load_network(Path("run/weights.safetensors")), files_under("run")
    assert (network.architecture.scales, network.architecture.rounds) == ((1, 3), 1)
    assert str(data) not in str(network.notes)
    assert "curves.png" in files
    command(line).succeeded()
    assert files_under("run") == files
    command(line.replace("1,1", "2,1")).refused("mixed 1:1")
    command(
        f"reconstruct --keypoints {data}/keypoints.json --weights run/weights.safetensors --outputs scene"
    ).succeeded()


def test_training_for_smpl_says_so_in_the_weights(command, mocap):
    np.savez("smpl.npz", **stand_in_arrays())
    command(f"train --mocap mocap --pictures 0 --body smpl.npz {QUICK}").succeeded()
    network = load_network(Path("run/weights.safetensors"))
    assert (network.notes["body"], network.architecture.shape_size) == ("smpl", 10)
    command("train --mocap mocap --init run/weights.safetensors -o other").refused("init", "SMPL")
    options = f"--keypoints {write_keypoints('k.json')} --weights run/weights.safetensors --outputs scene"
    command(f"reconstruct {options} --body smpl.npz").succeeded()
    command(f"annotate {options}").refused("SMPL", "mannequin")


def test_the_image_feature_from_training_to_reconstruction(command, data, mocap):
    command(f"train --mocap mocap --pictures 1 --labels {data}/labels --mix 1,9 --images {QUICK}").succeeded()
    network = load_network(Path("run/weights.safetensors"))
    assert network.architecture.appearance_size == 256
    assert network.weights["image.weight"].any() and network.weights["evidence.weight"].any()
    options = f"--keypoints {data}/keypoints.json --weights run/weights.safetensors --outputs scene"
    command(f"annotate {data}/photos/a.jpg {options} --steps 1 --no-masks").succeeded()
    command(f"reconstruct {options}").succeeded()


def test_weights_with_a_resnet_of_their_own_run_and_can_be_trained_on(command, data):
    old = OLD_WEIGHTS.with_name("weights_format_2.safetensors")
    options = f"--keypoints {data}/keypoints.json --weights {old} --outputs scene"
    command(f"reconstruct {data}/photos/a.jpg {options}").succeeded()
    command(f"reconstruct {options}").refused("need the photo")
    assert "nobody" in command(f"reconstruct --weights {old} --outputs scene", write_photo("blank.jpg")).succeeded()
    command(f"train --labels {data}/labels --images {QUICK} --init", old).succeeded()
    assert "backbone" not in load_network(Path("run/weights.safetensors")).notes


def test_a_stored_crop_is_read_as_its_photo_is():
    picture = paint_crowd(true_bodies(), GROUND, CAMERA, np.random.default_rng(0))
    photo, box, network = open_photo(picture.pixels), picture.boxes[0], load_person_network()
    stored = read_crop(network, cut_crops(photo, box[None])[0], box, Path("scene.json"))
    assert keypoint_similarity(stored.points[:21], read_box(network, photo, box).points[:21], box).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--mocap"),
        ("--labels .", "holds no labels"),
        ("--labels . --mix 1,2", "needs 1 weights"),
        ("--labels . --mix a", "mix"),
        ("--labels . --scales 0", "scales"),
        ("--labels . --learning-rate nan", "learning rate"),
        ("--labels . --device tpu", "no such device"),
        ("--labels . --people k.json", "relation network"),
        ("--labels . --body smpl.npz", "mannequin"),
        ("--mocap .", "no .bvh"),
    ],
)
def test_unusable_options_are_named(command, options, words):
    command(f"train -o run {options}").refused(words)


def test_unusable_labels_are_named(command, data):
    path = Path(shutil.copytree(data / "labels" / "a", "a")) / "scene.json"
    document, labels = json.loads(path.read_text()), read_labels(path)
    for changed, words in [
        (None, "has no labels"),
        (document["labels"] | {"format": 2}, "format 2"),
        (document["labels"] | {"people": []}, "labels for 0"),
    ]:
        path.write_text(json.dumps(document | {"labels": changed}))
        command("train --labels a -o run").refused("scene.json", words)
    path.write_bytes(encode_labels(*labels[:2]))
    command("train --labels a --images -o run").refused("scene.json", "annotate with the photos")


@pytest.mark.parametrize("line", ["train -o run", "annotate --keypoints k.json"])
def test_without_pytorch_the_extra_is_named(command, monkeypatch, line):
    monkeypatch.setitem(sys.modules, "torch", None)
    command(line).refused("torch extra")


@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")
def test_two_processes_under_torchrun_learn_from_both_their_batches(command, data, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    line = f"train --labels {data}/labels --steps 3 --batch 1 --device cpu -o"
    launch = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    arguments = f"{launch} --local-addr 127.0.0.1 -m crowdmesh {line} two".split()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("after 3 steps") == 1
    command(line, "one").succeeded()
    one, two = (load_network(Path(name, "weights.safetensors")).weights["output.weight"] for name in ("one", "two"))
    assert 0 < np.abs(one - two).max() < 0.02


def test_a_run_from_initial_weights_of_format_1_keeps_its_description(command, mocap):
    """A run is resumed only under the same description. This checksum is the one that format 1 gave."""
    command(f"train --mocap mocap --pictures 0 {QUICK} --init", OLD_WEIGHTS).succeeded()
    assert "initial weights (bbc69c49)" in load_network(Path("run/weights.safetensors")).notes["settings"]


def test_training_on_from_the_shipped_weights_keeps_the_second_pass(command, data):
    command(f"train --labels {data}/labels --steps 1 --batch 2 -o run --init shipped").succeeded()
    network = load_network(Path("run/weights.safetensors"))
    assert network.heeds_ground
    np.testing.assert_allclose(network.weights["input.weight"], shipped_network().weights["input.weight"], atol=0.01)
