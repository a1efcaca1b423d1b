"""The real detector, which the first run downloads, and a tiny random one of `transformers`."""

import hashlib
import socket

import numpy as np
import onnx
import pytest
from render_scenes import CAMERA, GROUND, standing
from safetensors.numpy import load_file
from support import SHARED_DATA, needs_data

from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_iou
from crowdmesh.perception import store
from crowdmesh.perception.detect import find_people, load_detector
from crowdmesh.perception.detect.build import PIXELS, RANGES, build_detr
from crowdmesh.perception.detect.detr import Detr, model_file
from crowdmesh.perception.detect.resnet import ByteLayers, FloatLayers, features
from crowdmesh.perception.graph import Graph, quantized
from crowdmesh.perception.runtime import CPU, open_session
from crowdmesh.photo import open_photo
from crowdmesh.simulation.pictures import paint_crowd


@pytest.fixture(scope="module")
def picture():
    bodies = standing([(-1.4, 5, 0), (0.1, 5.5, 0), (2, 7, 0)], CAMERA, GROUND).bodies
    return paint_crowd(bodies, GROUND, CAMERA, np.random.default_rng(0))


def test_painted_people_are_found_once_with_true_tops_and_bottoms(picture):
    boxes, _ = find_people(open_photo(picture.pixels))
    assert len(boxes) == 3
    assert box_iou(boxes, picture.boxes).min() > 0.8
    heights = picture.boxes[:, 3:] - picture.boxes[:, 1:2]
    assert (abs(boxes - picture.boxes)[:, 1::2] / heights).max() < 0.04


def test_bytes_agree_with_floats(picture):
    exact = Detr(open_session(build_detr(load_file(store.fetch("detr-resnet-50")), in_bytes=False)))
    (boxes, scores), (byte_boxes, byte_scores) = exact(picture.pixels), load_detector(None, "cpu")(picture.pixels)
    people = np.maximum(scores, byte_scores) > 0.5
    assert byte_scores[people] == pytest.approx(scores[people], abs=0.05)
    assert box_iou(boxes[people], byte_boxes[people]).min() > 0.9


def test_every_machine_builds_the_same_model():
    """When the build or its ranges change on purpose, raise `_GRAPH_VERSION` along with this sum."""
    constants = onnx.load(model_file(CPU)).graph.initializer
    digest = hashlib.sha256(b"".join(constant.raw_data for constant in constants)).hexdigest()
    assert digest == "b2be62cc87637f174c5d624f9093436261eb866787cc99a94410b644f5449d00"


def test_the_byte_kernels_cannot_saturate_and_the_activations_stay_near_the_floats(picture):
    weights, pixels = load_file(store.fetch("detr-resnet-50")), np.ascontiguousarray(picture.pixels[None, ::2, ::2])

    def backbone(layers):
        return layers.graph.serialized(PIXELS, {"map": features(layers, weights, "pixels")})

    models = backbone(FloatLayers(Graph())), backbone(ByteLayers(Graph(), load_file(RANGES)))
    constants = map(onnx.numpy_helper.to_array, onnx.load_from_string(models[1]).graph.initializer)
    assert 2 * 255 * max(int(abs(array).max()) for array in constants if array.dtype == np.int8) < 2**15
    exact, rounded = (open_session(model).run(None, {"pixels": pixels})[0] for model in models)
    assert np.corrcoef(exact.ravel(), rounded.ravel())[0, 1] > 0.98


def test_two_products_of_a_weight_and_a_byte_fit_16_bits():
    weight = np.random.default_rng(0).normal(size=(4, 3, 3, 3)) * np.array([1, 100, 1e-3, 0])[:, None, None, None]
    integers, steps = quantized(weight)
    assert 2 * 255 * int(abs(integers).max()) < 2**15
    assert (abs(integers - weight / steps[:, None, None, None]) <= 0.5).all()


@needs_data
@pytest.mark.parametrize(("name", "count"), [("skiers_five", 5), ("children_by_height", 9)])
def test_people_are_counted(name, count):
    assert len(find_people(open_photo(SHARED_DATA / "photos" / f"{name}.jpg"))[0]) == count


def test_an_unknown_device_is_named():
    with pytest.raises(InputError, match="abacus"):
        load_detector(None, "abacus")


def save_tiny_detector(folder, labels):
    """Random but for its heads, which always give the second label and one box."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    config = transformers.YolosConfig(
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        image_size=[64, 64],
        num_detection_tokens=3,
        id2label=dict(enumerate(labels)),
    )
    model = transformers.YolosForObjectDetection(config)
    biases = {
        model.class_labels_classifier: [0, 9.0, 0],
        model.bbox_predictor: torch.tensor([0.4, 0.5, 0.2, 0.6]).logit(),
    }
    for head, bias in biases.items():
        head.layers[-1].weight.data.zero_()
        head.layers[-1].bias.data = torch.as_tensor(bias)
    model.save_pretrained(folder)
    transformers.YolosImageProcessorPil(size={"shortest_edge": 64, "longest_edge": 128}).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("labels", "expected"), [(["cat", "Person"], [[90, 40, 150, 160]]), (["person", "cat"], [])])
def test_a_detector_from_a_folder_needs_no_connection(tmp_path, monkeypatch, labels, expected):
    folder = save_tiny_detector(tmp_path, labels)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    boxes, _ = find_people(open_photo(np.zeros((200, 300), np.uint8)), folder, "cpu")
    assert boxes == pytest.approx(np.reshape(expected, (-1, 4)), abs=0.01)


def test_unusable_detectors_and_devices_are_named(tmp_path):
    with pytest.raises(InputError, match="none of its labels"):
        load_detector(save_tiny_detector(tmp_path / "pets", ["cat", "dog"]), "cpu")
    with pytest.raises(InputError, match="abacus"):
        load_detector(tmp_path / "pets", "abacus")
    with pytest.raises(InputError, match="cannot be loaded"):
        load_detector(tmp_path, "cpu")
