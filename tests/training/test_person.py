import json
from pathlib import Path

import numpy as np
import pytest
import torch
from command_line import CAMERA, GROUND, true_bodies
from PIL import Image

from crowdmesh.body.skeleton import keypoint_similarity
from crowdmesh.perception import store
from crowdmesh.perception.person.build import build_person_network
from crowdmesh.perception.person.crops import PATCH_PX, Crop
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.weights import (
    BASE_MODEL,
    SHIPPED_PERSON_WEIGHTS,
    load_person_weights,
    read_backbone,
)
from crowdmesh.perception.runtime import open_session
from crowdmesh.photo import open_photo
from crowdmesh.simulation.pictures import paint_crowd
from crowdmesh.training.descent import trainable
from crowdmesh.training.person import samples
from crowdmesh.training.person.model import Model, _TunedLinear, initial_weights
from crowdmesh.training.person.people import ROUGH, UNKNOWN, UNLABELLED, VISIBLE, read_people

CPU = torch.device("cpu")
PICTURE = paint_crowd(true_bodies(), GROUND, CAMERA, np.random.default_rng(0))
POINTS = CAMERA.project(true_bodies().keypoints())


@pytest.fixture(scope="module")
def backbone():
    return read_backbone(store.fetch(BASE_MODEL))


def inputs(backbone, tokens=36):
    crop = Crop.around(PICTURE.boxes[0], tokens)
    pixels = open_photo(PICTURE.pixels).region(crop.region, crop.size)
    marks = crop.marks(PICTURE.boxes[0], POINTS[1])
    return pixels, (crop.patches(pixels), backbone.positions(crop.columns, crop.rows), marks)


def write_people(folder, pixels=PICTURE.pixels, points=POINTS, **more):
    Image.fromarray(pixels).save(folder / "a.png")
    people = [
        {
            "image_id": 1,
            "bbox": [*box[:2], *(box[2:] - box[:2])],
            "keypoints": np.c_[own[:17], [2] * 17].ravel().tolist(),
        }
        for box, own in zip(PICTURE.boxes, points, strict=False)
    ]
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [person | more for person in people]}
    (folder / "people.json").write_text(json.dumps(document))
    return folder / "people.json"


def test_untrained_it_is_the_hubs_dinov2(backbone, monkeypatch):
    from safetensors.torch import load_file
    from transformers import Dinov2Config, Dinov2Model

    original = Dinov2Model.from_pretrained(
        None,
        config=Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518),
        state_dict=load_file(store.fetch(BASE_MODEL)),
    )
    pixels, given = inputs(backbone)
    planes = torch.tensor((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).permute(2, 0, 1).float()
    expected = original(planes[None], output_hidden_states=True).hidden_states[-2]
    blocks, block = [], Model._block
    monkeypatch.setattr(Model, "_block", lambda *arguments: blocks.append(block(*arguments)) or blocks[-1])
    Model(backbone, trainable(initial_weights(np.random.default_rng(0)), CPU), torch.float32)(*(x[None] for x in given))
    np.testing.assert_allclose(blocks[-2].detach(), expected.detach(), atol=2e-3)


def test_onnx_runtime_computes_what_pytorch_trains(backbone):
    weights, (_, given) = load_person_weights(SHIPPED_PERSON_WEIGHTS), inputs(backbone)
    trained = Model(backbone, trainable(weights, CPU), torch.float32)(*(part[None] for part in given))
    session = open_session(build_person_network(backbone, weights, in_bytes=False))
    built = session.run(None, dict(zip(("patches", "positions", "marks"), given, strict=True)))
    for found, expected in zip(built, trained, strict=True):
        np.testing.assert_allclose(found.ravel(), expected.detach().ravel(), atol=5e-3)


def test_the_low_rank_layer_has_the_right_gradients():
    generator = torch.Generator().manual_seed(0)
    shapes = (5, 4), (4, 3), (4, 2), (2, 3), (3,)
    parts = [torch.randn(shape, generator=generator).double().requires_grad_(shape != (4, 3)) for shape in shapes]
    assert torch.autograd.gradcheck(_TunedLinear.apply, parts)


def test_labels_follow_the_pixels_through_every_turn_mirror_and_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "_degraded", lambda pixels, _: pixels)
    wrists, dots = (9, 10), np.zeros_like(PICTURE.pixels)
    y, x = np.indices(dots.shape[:2]) + 0.5
    for channel, (across, down) in enumerate(POINTS[0, wrists]):
        dots[..., channel] = 255 * np.exp(-((x - across) ** 2 + (y - down) ** 2) / 8)
    sampler = samples.Sampler(read_people(write_people(tmp_path, dots, POINTS[:1])), np.ones(1))
    drawn, errors = sampler.draw(60, 72, np.random.default_rng(0)), []
    for row in np.flatnonzero((drawn.visible[:, wrists] == 1).all(axis=1)):
        columns, rows = drawn.grid[row]
        pixels = drawn.patches[row].reshape(rows, columns, PATCH_PX, PATCH_PX, 3).swapaxes(1, 2)
        cells = np.indices((rows * PATCH_PX, columns * PATCH_PX))[::-1].reshape(2, -1) + 0.5
        weights = pixels.reshape(-1, 3)[:, :2].astype(float) ** 2
        found = (cells @ weights / weights.sum(axis=0)).T - drawn.grid[row] * PATCH_PX / 2
        errors.append([abs(found[order] - drawn.points[row, wrists] * PATCH_PX).max() for order in ([0, 1], [1, 0])])
    assert np.median(np.min(errors, axis=1)) < 0.3
    assert 0.25 < np.argmin(errors, axis=1).mean() < 0.75  # A mirror makes the left wrist a right one.


def test_each_form_of_label_gets_its_flag(tmp_path):
    feet = [0] * 6 + [5, 6, 2] + [7, 8, 2] + [0] * 6
    person = read_people(write_people(tmp_path, foot_kpts=feet, neck=[1, 1, 2], rough_face=[3] * 10, rest="seat"))[0]
    assert person.flags.tolist() == [ROUGH] * 5 + [VISIBLE] * 12 + [VISIBLE, UNKNOWN, UNKNOWN, VISIBLE, UNKNOWN]
    assert person.points[[17, 20]].tolist() == [[5, 6], [7, 8]]
    assert (person.rest, person.age) == (1, -1)
    hand = read_people(write_people(tmp_path, keypoints=[0] * 27 + [5, 5, 2] + [0] * 21))[0]
    assert not hand.is_person and hand.flags[17] == UNLABELLED


def test_other_things_than_people_are_left_out(tmp_path):
    document = json.loads((path := write_people(tmp_path, category_id=1)).read_text())
    document["annotations"].append({"image_id": 1, "bbox": [0, 0, 50, 50], "category_id": 18})
    path.write_text(json.dumps(document | {"categories": [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}]}))
    assert len(read_people(path)) == len(POINTS)


def test_tuning_on_a_users_file_learns_their_way_of_labelling(command, tmp_path):
    moved = POINTS + np.where(np.arange(21)[:, None] == 0, (0, -7), 0)
    command(
        "train --init shipped --steps 12 --batch 6 --learning-rate 0.002 -o run --people",
        write_people(tmp_path, points=moved),
    ).succeeded()
    photo, box = open_photo(PICTURE.pixels), PICTURE.boxes[0]
    before, after = (load_person_network(path).read(photo, box, 72) for path in (None, Path("run/weights.safetensors")))
    assert after.points[0, 1] < before.points[0, 1] - 2
    assert keypoint_similarity(after.points[:21], POINTS[0], box)[5:].mean() > 0.8
    command("reconstruct a.png --pose run/weights.safetensors --outputs scene").succeeded()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"keypoints": [1, 1, 0.7] * 17}, "flags other than"),
        ({"keypoints": [1, 1, 2] * 14}, "keypoints has the shape"),
        ({"keypoints": [0] * 51}, "nobody"),
        ({"image_id": 2}, "not listed"),
        ({"rest": "sofa"}, "sofa"),
    ],
)
def test_unusable_people_are_named(command, tmp_path, change, words):
    command("train -o run --people", write_people(tmp_path, **change)).refused("people.json", words)


def test_a_missing_photo_is_named(command, tmp_path):
    people = write_people(tmp_path)
    (tmp_path / "a.png").unlink()
    command("train -o run --people", people).refused("people.json", "a.png")
