import numpy as np
import pytest
from command_line import CAMERA, GROUND, true_bodies, write_camera

import crowdmesh
from crowdmesh.readers.bodies import read_bodies
from crowdmesh.simulation.pictures import paint_crowd

TRUE = true_bodies().keypoints()[:, :17]
# Each body is too large or too small, and as much too far or too near: the photo is the same.
MISPLACED = {"joints": TRUE * np.array([1.15, 0.85, 1.0])[:, None, None], "joint_order": "coco"}


def spread_of_scales(placement):
    """0 if the bodies are the true ones up to one common scale."""
    return np.ptp(np.log(placement.bodies.joints[:, 11, 2] / TRUE[:, 11, 2]))


@pytest.mark.parametrize("lens", [{"camera": CAMERA}, {"size": (320, 240), "focal": 300}, {}])
def test_bodies_keep_their_pixels_and_come_to_one_ground(lens):
    placement = crowdmesh.place(MISPLACED, **lens)
    np.testing.assert_allclose(CAMERA.project(placement.bodies.joints), CAMERA.project(TRUE), atol=0.01)
    assert spread_of_scales(placement) < 0.08


def test_bodies_are_carried_from_the_estimators_lens_to_the_true_one():
    joints = TRUE + true_bodies().pelvis[:, None] * (0, 0, 4)
    placement = crowdmesh.place({"joints": joints, "joint_order": "coco"}, camera=CAMERA, fitted_focal=1500)
    assert np.abs(placement.bodies.pelvis[:, 2] / true_bodies().pelvis[:, 2] - 1).max() < 0.12


def test_the_papers_method_and_its_ablations_by_name():
    def by(method, **more):
        return crowdmesh.place(MISPLACED, camera=CAMERA, method=method, **more)

    assert spread_of_scales(by("paper-reprojection")) == pytest.approx(np.log(1.15 / 0.85), abs=0.03)
    assert spread_of_scales(by("paper", normal=GROUND.normal)) < 0.2
    plane = by("paper-plane")
    assert np.abs(plane.ground.elevation(plane.bodies.named("left_ankle", "right_ankle"))).max() < 0.08
    assert crowdmesh.place(MISPLACED, size=(320, 240), method="paper-reprojection").camera.fx == 1000


def test_the_papers_methods_read_depth_maps(monkeypatch):
    picture = paint_crowd(true_bodies(), GROUND, CAMERA, np.random.default_rng(0))
    monkeypatch.setattr("crowdmesh.pipeline.placing.instance_mask", lambda *_: picture.person)
    given = {"camera": CAMERA, "depth": picture.depth, "depth_kind": "metres"}
    assert crowdmesh.place(MISPLACED, method="paper", **given).ground.normal @ GROUND.normal > 0.9999
    assert spread_of_scales(crowdmesh.place(MISPLACED, picture.pixels, method="paper-mask-depth", **given)) < 0.04
    assert spread_of_scales(crowdmesh.place(MISPLACED, picture.pixels, **given)) < 0.08


@pytest.mark.parametrize("method", ["ours", "paper"])
def test_nobody_is_placed(method, tmp_path):
    crowdmesh.place({"joints": []}, method=method).save(tmp_path / "p.npz")
    assert len(read_bodies(tmp_path / "p.npz")) == 0


@pytest.mark.parametrize("out", ["placed.npz", "placed.json"])
def test_the_command_writes_a_body_file(command, out):
    np.savez("bodies.npz", joints=MISPLACED["joints"], vertices=MISPLACED["joints"])
    command(f"place bodies.npz --joint-order coco --height 1=1.8 -o {out} --camera", write_camera("c.json")).succeeded()
    expected, written = crowdmesh.place(MISPLACED, camera=CAMERA, heights={1: 1.8}), read_bodies(out)
    np.testing.assert_allclose(written.vertices, written.joints)
    np.testing.assert_allclose(written.joints, expected.bodies.joints, rtol=0.05, atol=0.05)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("-o bodies.npz", "is the input"),
        ("-o p.txt", ".npz or .json"),
        ("-o bodies.npz/p.npz", "bodies.npz"),
        ("-o p.npz --focal 300", "size"),
        ("-o p.npz --size 320 240", "fitted focal"),
        ("-o p.npz --normal 0 -1 0", "normal"),
        ("-o p.npz --method paper --pitch 3", "not used"),
        ("-o p.npz --method paper-mask-depth", "needs the photo"),
    ],
)
def test_the_command_refuses(command, more, words):
    np.savez("bodies.npz", **MISPLACED)
    command(f"place bodies.npz {more}").refused(words)
