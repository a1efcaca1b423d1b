"""SMPL itself may not be shared, so these run on a stand-in of its layout: the mannequin in a T-pose."""

import io
import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse
from smpl_stand_in import stand_in_arrays

import crowdmesh
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, KEYPOINTS
from crowdmesh.body.transfer import transfer
from crowdmesh.errors import InputError
from crowdmesh.export.smpl import encode_smpl
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.readers.smpl import read_smpl
from crowdmesh.relation.architecture import Architecture, load_network, save_network
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import simulated
from crowdmesh.training.loop import Settings, train

smplx = pytest.importorskip("smplx")
HEIGHTS = np.array([1.6, 1.9, 1.75, 1.1])
BODIES = arrange_people(
    Ground(up_from_tilt(0.2, 0), 2),
    np.c_[np.arange(4), np.full(4, 6), np.zeros(4)],
    HEIGHTS,
    np.random.default_rng(0),
    ["walk", "sit", "jump", "stand"],
)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path, arrays = tmp_path_factory.mktemp("smpl") / "SMPL_NEUTRAL.pkl", stand_in_arrays()
    path.write_bytes(pickle.dumps(arrays | {"J_regressor": sparse.csc_matrix(arrays["J_regressor"])}, protocol=2))
    return path


def run_smplx(path, **parameters):
    reference = smplx.SMPL(str(path), dtype=torch.float64, create_transl=False)
    return reference(**{name: torch.from_numpy(values) for name, values in parameters.items()})


def test_skinning_agrees_with_smplx(model_file):
    rng = np.random.default_rng(0)
    pose, betas = rng.normal(0, 0.4, (3, 24, 3)), rng.normal(size=(3, 10))
    theirs = run_smplx(model_file, global_orient=pose[:, 0], body_pose=pose[:, 1:].reshape(3, -1), betas=betas)
    ours = read_smpl(model_file).posed(rotation_matrix(pose), betas)
    np.testing.assert_allclose(
        (ours.vertices() - ours.joints[:, :1]) / ours.scale, theirs.vertices - theirs.joints[:, :1], atol=1e-5
    )


def test_exported_parameters_put_smplx_on_our_bodies(model_file):
    stored = dict(
        np.load(io.BytesIO(encode_smpl(SimpleNamespace(bodies=BODIES, numbers=np.arange(len(BODIES))), model_file)))
    )
    scale, translation = stored.pop("scale"), stored.pop("transl")
    joints = run_smplx(model_file, **stored).joints.numpy() * scale[:, None, None] + translation[:, None]
    limbs = [name for name in KEYPOINTS if name.endswith(("elbow", "wrist", "knee", "ankle"))]
    # smplx appends the nose after the 24 joints.
    found = joints[:, [*map(JOINTS.index, limbs), 24]]
    assert np.linalg.norm(found - BODIES.keypoints()[:, [*map(KEYPOINTS.index, limbs), 0]], axis=-1).mean() < 0.02
    np.testing.assert_allclose(scale, [1, 1, 1, 1.1 / 1.45])
    assert abs(stored["betas"]).max() < 5


def test_bodies_come_back_from_smpl(model_file):
    smpl = read_smpl(model_file)
    there = transfer(BODIES.pose, BODIES.shape, mannequin(), smpl, HEIGHTS.clip(1.45))
    pose, shape = transfer(*there, smpl, mannequin(), np.ones(4))
    back = mannequin().posed(rotation_matrix(pose), shape).keypoints()
    assert np.linalg.norm(back - BODIES.posed().keypoints(), axis=-1).mean() < 0.012


def test_an_npz_is_the_same_model_and_other_files_are_named(model_file, tmp_path):
    np.savez(tmp_path / "smpl.npz", **stand_in_arrays())
    np.testing.assert_allclose(
        read_smpl(tmp_path / "smpl.npz").keypoints.shapedirs, read_smpl(model_file).keypoints.shapedirs
    )
    np.savez(tmp_path / "smplx.npz", **stand_in_arrays() | {"v_template": np.zeros((10475, 3))})
    (tmp_path / "code.pkl").write_bytes(pickle.dumps(print))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "smpl.npz").read_bytes()[:999])
    for name, cause in {
        "smplx.npz": "10475",
        "code.pkl": "not allowed",
        "cut.npz": "not valid",
        "absent.pkl": "No such",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_smpl(tmp_path / name)


def test_weights_trained_on_smpl_reconstruct_mannequins(model_file, tmp_path):
    smpl, camera = read_smpl(model_file), Camera.centred(1600, 1200, 900)
    settings = Settings(Architecture(width=32, node_width=16, blocks=1, shape_size=10), steps=3, crowds=4)
    train(simulated(Repertoire.build(smpl, [], np.random.default_rng(0))), smpl, settings, tmp_path)
    weights = tmp_path / "weights.safetensors"
    save_network(replace(load_network(weights), notes={"body": "smpl"}), weights)
    pixels = camera.project(BODIES[:1].keypoints()[0, :17])
    people = [{"image_id": 1, "category_id": 1, "keypoints": np.c_[pixels, np.ones(17)].ravel().tolist()}]
    (keypoints := tmp_path / "keypoints.json").write_text(json.dumps(people))
    scene = crowdmesh.reconstruct(keypoints=keypoints, camera=camera, weights=weights, body=model_file)
    error = np.linalg.norm(camera.project(scene.bodies.keypoints()[0, :17]) - pixels, axis=1)
    assert error.mean() < 0.15 * np.ptp(pixels[:, 1])
    with pytest.raises(InputError, match="trained on SMPL"):
        crowdmesh.reconstruct(keypoints=keypoints, camera=camera, weights=weights)
