import numpy as np
import pytest

from crowdmesh.errors import InputError
from crowdmesh.perception.people import perceive
from crowdmesh.perception.vitpose import VitPose, load_vitpose
from crowdmesh.photo import open_photo

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def bump(centres, width, shape):
    cells = np.indices(shape[-2:])[::-1]
    return np.exp(-0.5 * np.square(cells - centres[..., None, None]).sum(axis=1) / width**2)


BOXES = np.array([[20.0, 30, 90, 200], [150, 60, 290, 140]])
SPOTS = np.array([[40.3, 170.8], [260.6, 80.1]])
PIXELS = np.repeat((255 * bump(SPOTS - 0.5, 6, (240, 320)).sum(axis=0)).astype(np.uint8)[..., None], 3, axis=-1)


def checkpoint(folder, experts=1, labels=17):
    backbone = transformers.VitPoseBackboneConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_experts=experts,
        part_features=4,
        out_indices=[1],
    )
    torch.manual_seed(0)
    config = transformers.VitPoseConfig(backbone_config=backbone, num_labels=labels)
    transformers.VitPoseForPoseEstimation(config).save_pretrained(folder)
    transformers.VitPoseImageProcessorPil().save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("experts", [1, 2])
def test_the_model_gets_the_crops_of_its_own_processor(tmp_path, experts):
    model, given = load_vitpose(checkpoint(tmp_path, experts), "auto"), []
    model._model.register_forward_pre_hook(lambda _, arguments: given.append(arguments[0].cpu()))
    assert len(model.read(open_photo(PIXELS), BOXES)) == 2
    corner_and_size = np.hstack([BOXES[:, :2] - 0.5, BOXES[:, 2:] - BOXES[:, :2]])
    expected = model._processor(PIXELS, boxes=[corner_and_size.tolist()], return_tensors="pt").pixel_values
    np.testing.assert_allclose(given[0], expected, atol=0.08)


def test_peaks_come_back_to_their_place_in_the_photo(tmp_path, monkeypatch):
    def brightness(_, crops):
        grey = torch.tensor(crops[:, None, ..., 0] / 255)
        return (
            torch.nn.functional.interpolate(grey, (64, 48), mode="bilinear", align_corners=True).numpy().repeat(17, 1)
        )

    monkeypatch.setattr(VitPose, "_heatmaps", brightness)
    monkeypatch.setattr("crowdmesh.perception.people.find_people", lambda *_, **__: (BOXES, np.ones(2)))
    monkeypatch.setattr("crowdmesh.perception.verification._LEAST_LOG_ODDS", -np.inf)
    seen = perceive(open_photo(PIXELS), pose=checkpoint(tmp_path), device="cpu")
    np.testing.assert_allclose(seen.keypoints[:, :17], SPOTS[:, None].repeat(17, axis=1), atol=1.2)
    assert (seen.confidence[:, :17] > 0.9).all()
    assert not seen.confidence[:, 17:].any()
    assert not seen.keypoint_std.any()


def test_a_wrong_folder_or_device_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        load_vitpose(str(tmp_path), "cpu")
    with pytest.raises(InputError, match="21 keypoints"):
        load_vitpose(checkpoint(tmp_path / "hands", labels=21), "cpu")
    with pytest.raises(InputError, match="abacus: "):
        load_vitpose(checkpoint(tmp_path / "body"), "abacus")


def test_another_kind_of_model_is_refused(tmp_path):
    config = transformers.ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, num_labels=17)
    transformers.ViTModel(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not ViTPose"):
        load_vitpose(str(tmp_path), "cpu")
