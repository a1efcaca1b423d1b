import cv2
import numpy as np
import pytest
from PIL import Image

from crowdmesh.errors import InputError
from crowdmesh.perception.depth import DepthMap, estimate_depth, read_depth, read_ground_mask, segment_ground

SIZE = (640, 480)
METRES = np.linspace(20, 2, 48)[:, None] + np.linspace(0, 1, 64)
GROUND = METRES < 9
PIXELS = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def saved(path, values):
    if path.suffix == ".npy":
        np.save(path, values)
    else:
        path.write_bytes(cv2.imencode(path.suffix, values)[1].tobytes())
    return path


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("depth.npy", METRES, "metres"),
        ("batch.npy", METRES[None, None].astype(np.float16), "metres"),
        ("columns.npy", np.asfortranarray(METRES[..., None].astype(">f4")), "metres"),
        ("tiefe ü [1].png", (METRES * 1000).round().astype(np.uint16), "millimetres"),
        ("depth.tif", METRES.astype(np.float32), "metres"),
    ],
)
def test_every_way_of_saving_gives_the_same_depth(tmp_path, name, values, kind):
    depth_map = read_depth(saved(tmp_path / name, values), kind, SIZE)
    np.testing.assert_allclose(1 / depth_map.inverse, METRES, rtol=1e-3)
    assert depth_map.known_scale and depth_map.known_shift


def test_grey_inverse_depth_saved_as_colour_keeps_its_values(tmp_path):
    grey = (500 / METRES).astype(np.uint8)
    depth_map = read_depth(saved(tmp_path / "d.png", np.dstack([grey] * 3)), "inverse", SIZE)
    np.testing.assert_array_equal(depth_map.inverse, grey)
    assert not depth_map.known_scale and not depth_map.known_shift


def test_zero_is_a_hole_in_depth_but_far_away_in_inverse_depth():
    values = np.array([[0, -1, np.nan, np.inf, 4]])
    np.testing.assert_array_equal(DepthMap.of(values, "scaled").inverse, [[np.nan, np.nan, np.nan, 0, 0.25]])
    np.testing.assert_array_equal(DepthMap.of(values, "inverse").inverse, [[0, -1, np.nan, np.nan, 4]])


@pytest.mark.parametrize(
    ("name", "values", "kind", "cause"),
    [
        ("d.npy", METRES, None, "what kind of depth"),
        ("double.tiff", METRES, "metres", "up to 32 bits"),
        ("d.npy", METRES, "feet", "one of metres"),
        ("d.png", METRES.astype(np.uint16), "metres", "whole numbers"),
        ("d.png", PIXELS, "inverse", "colour picture"),
        ("d.npy", METRES.T, "metres", "48×64, another shape"),
        ("d.npy", METRES * 0, "metres", "no usable depth"),
        ("d.npy", METRES[0], "metres", "one number for each pixel"),
        ("d.npy", np.zeros((3, 48, 64)), "metres", "one number for each pixel"),
        ("d.npy", METRES.astype(str), "metres", "one number for each pixel"),
        ("d.npy", np.array([{}, {}]), "metres", "not valid NPY"),
    ],
)
def test_an_ambiguous_depth_file_is_refused_with_its_cause(tmp_path, name, values, kind, cause):
    with pytest.raises(InputError, match=cause):
        read_depth(saved(tmp_path / name, values), kind, SIZE)


@pytest.mark.parametrize("name", ["d.npy", "d.png"])
@pytest.mark.parametrize("kept_share", [None, 0, 0.5])
def test_a_missing_or_cut_file_is_named_in_one_line(tmp_path, name, kept_share):
    path = tmp_path / name
    if kept_share is not None:
        whole = saved(path, (METRES * 1000).astype(np.uint16)).read_bytes()
        path.write_bytes(whole[: int(len(whole) * kept_share)])
    with pytest.raises(InputError, match=rf"^[^\n]*{name}: [^\n]+$"):
        read_depth(path, "millimetres", SIZE)


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("crowdmesh.readers.documents.MAX_SIDE_FILE_BYTES", 100_000)
    with pytest.raises(InputError, match="the limit is"):
        read_depth(saved(tmp_path / "d.png", np.ones((480, 640), np.uint16)), "scaled", SIZE)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("m.npy", GROUND),
        ("m.npy", GROUND * 0.97 + 0.01),
        ("m.png", GROUND.astype(np.uint8)),
        ("m.jpg", GROUND.astype(np.uint8) * 255),
        ("red.png", (GROUND[..., None] * [0, 0, 128]).astype(np.uint8)),
        ("alpha.png", np.dstack([np.full((48, 64, 3), 255), GROUND * 255]).astype(np.uint8)),
    ],
)
def test_every_way_of_saving_gives_the_same_mask(tmp_path, name, values):
    np.testing.assert_array_equal(read_ground_mask(saved(tmp_path / name, values), SIZE), GROUND)


def test_a_one_bit_mask_is_read(tmp_path):
    Image.fromarray(GROUND).save(tmp_path / "m.png")
    np.testing.assert_array_equal(read_ground_mask(tmp_path / "m.png", SIZE), GROUND)


@pytest.mark.parametrize(("values", "cause"), [(GROUND * 0, "marks no ground"), (METRES // 5, "many levels")])
def test_an_empty_mask_or_a_map_of_labels_is_refused(tmp_path, values, cause):
    with pytest.raises(InputError, match=cause):
        read_ground_mask(saved(tmp_path / "m.png", values.astype(np.uint8)), SIZE)


@pytest.fixture
def transformers():
    pytest.importorskip("torch").manual_seed(0)
    return pytest.importorskip("transformers")


def constant_depth_model(transformers, folder, estimation_type):
    """A tiny Depth Anything whose last layer gives 2 everywhere."""
    backbone = transformers.Dinov2Config(
        hidden_size=8,
        num_hidden_layers=2,
        num_attention_heads=1,
        image_size=56,
        out_indices=[1, 2],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4, 4],
        reassemble_factors=[2, 1],
        fusion_hidden_size=4,
        head_hidden_size=4,
        depth_estimation_type=estimation_type,
        max_depth=10 if estimation_type == "metric" else 1,
    )
    model = transformers.DepthAnythingForDepthEstimation(config)
    model.head.conv3.weight.data.zero_()
    model.head.conv3.bias.data.fill_(-np.log(4) if estimation_type == "metric" else 2)
    model.save_pretrained(folder)
    transformers.DPTImageProcessorPil(size={"height": 56, "width": 56}).save_pretrained(folder)
    return folder


def constant_segmenter(transformers, folder, labels):
    """A tiny SegFormer that gives every pixel the first label."""
    config = transformers.SegformerConfig(
        depths=[1] * 4,
        hidden_sizes=[4] * 4,
        num_attention_heads=[1] * 4,
        decoder_hidden_size=4,
        id2label=dict(enumerate(labels)),
    )
    model = transformers.SegformerForSemanticSegmentation(config)
    model.decode_head.classifier.bias.data[0] = 100
    model.save_pretrained(folder)
    transformers.SegformerImageProcessorPil(size={"height": 64, "width": 64}).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("estimation_type", "inverse"), [("relative", 2), ("metric", 0.5)])
def test_a_model_says_whether_it_is_metric(transformers, tmp_path, estimation_type, inverse):
    depth_map = estimate_depth(PIXELS, constant_depth_model(transformers, tmp_path, estimation_type))
    np.testing.assert_allclose(depth_map.inverse, np.full((48, 64), inverse), rtol=1e-4)
    assert depth_map.known_shift == depth_map.known_scale == (estimation_type == "metric")


@pytest.mark.parametrize(("label", "ground"), [("floor-wood", True), ("earth, ground", True), ("background", False)])
def test_ground_is_known_by_its_label(transformers, tmp_path, label, ground):
    mask = segment_ground(PIXELS, constant_segmenter(transformers, tmp_path, [label, "road"]))
    np.testing.assert_array_equal(mask, np.full((48, 64), ground))


def test_an_unsuitable_model_is_refused(transformers, tmp_path):
    with pytest.raises(InputError, match="none of its labels"):
        segment_ground(PIXELS, constant_segmenter(transformers, tmp_path, ["hat", "coat"]))
    with pytest.raises(InputError, match=r"cannot be loaded.*AutoModelForDepthEstimation"):
        estimate_depth(PIXELS, tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="cannot be loaded"):
        estimate_depth(PIXELS, tmp_path / "empty")
