from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import MIRRORED_KEYPOINTS, keypoint_similarity
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.perception.stored_resnet import resnet_features
from crowdmesh.photo import open_photo
from crowdmesh.placement.groups import find_groups
from crowdmesh.relation import recover_bodies
from crowdmesh.relation.architecture import Architecture, Network, load_network, save_network, shipped_network
from crowdmesh.relation.fit import Estimate
from crowdmesh.relation.guesses import bodies_in_camera
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import predict
from crowdmesh.relation.recovery import nearest_neighbours
from crowdmesh.relation.views import view_people
from crowdmesh.scene.records import GroundCues, Observations
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.observing import PLANE_CAMERA, crowd_mates
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import simulated
from crowdmesh.training.loop import initial_weights

CAMERA = Camera(1600, 1000, 1100, 1100, 800, 500, (-0.1, 0.02))
GROUND = Ground(up_from_tilt(0.25, 0.0), 3.0)


def crowd(spots, activities="walk", headings=None):
    heights = np.full(len(spots), 1.72)
    return arrange_people(
        GROUND, np.c_[spots, np.zeros(len(spots))], heights, np.random.default_rng(0), activities, headings
    )


def seen(bodies):
    count = len(bodies)
    confidence = np.tile(np.r_[np.full(17, 0.95), np.zeros(4)], (count, 1))
    boxes, keypoints = box_around(CAMERA.project(bodies.outline())), CAMERA.project(bodies.keypoints())
    return Observations(boxes, np.ones(count), np.ones(count, bool), keypoints, confidence)


TRUTH = crowd(np.random.default_rng(0).uniform((-3.5, 6), (3.5, 12), (18, 2)), ["walk", "stand", "sit"] * 6)
SEEN = seen(TRUTH)


def unit_pose(bodies):
    return bodies.posed().keypoints()[:, 5:17]


def test_bodies_lie_on_their_keypoints_and_match_the_truth():
    found = recover_bodies(SEEN, CAMERA)
    size = np.ptp(SEEN.boxes[:, 1::2], axis=1)[:, None]
    assert (
        np.mean(np.linalg.norm(CAMERA.project(found.bodies.keypoints()) - SEEN.keypoints, axis=-1)[:, :17] / size)
        < 0.01
    )
    assert np.linalg.norm(unit_pose(found.bodies) - unit_pose(TRUTH), axis=-1).mean() * 1.72 < 0.06
    reach = [bodies.pelvis[:, 2] / bodies.height for bodies in (found.bodies, TRUTH)]
    assert np.median(abs(reach[0] / reach[1] - 1)) < 0.03
    assert np.degrees(np.arccos(found.cues.up @ GROUND.normal)).mean() < 5


def test_the_order_of_people_changes_nothing():
    order = np.random.default_rng(1).permutation(len(SEEN))
    found, shuffled = recover_bodies(SEEN, CAMERA), recover_bodies(SEEN[order], CAMERA)
    np.testing.assert_allclose(shuffled.bodies.keypoints(), found.bodies.keypoints()[order], atol=1e-3)
    assert set(zip(*order[shuffled.alike], strict=True)) == set(zip(*found.alike, strict=True))


def test_the_scale_of_the_photo_changes_nothing():
    larger = replace(SEEN, boxes=SEEN.boxes * 3, keypoints=SEEN.keypoints * 3)
    found, scaled = recover_bodies(SEEN, CAMERA), recover_bodies(larger, CAMERA.resized(4800, 3000))
    np.testing.assert_allclose(scaled.bodies.keypoints(), found.bodies.keypoints(), atol=1e-3)


def test_a_mirrored_photo_gives_nearly_mirrored_bodies():
    keypoints = (SEEN.keypoints * (-1, 1) + (1600, 0))[:, MIRRORED_KEYPOINTS]
    flipped = replace(
        SEEN, boxes=SEEN.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1600, 0, 1600, 0), keypoints=keypoints
    )
    found, mirrored = (recover_bodies(each, CAMERA).bodies.posed().keypoints() for each in (SEEN, flipped))
    assert np.linalg.norm(mirrored[:, MIRRORED_KEYPOINTS] * (-1, 1, 1) - found, axis=-1).mean() < 0.02


def test_missing_keypoints_are_ignored_and_raise_the_uncertainty():
    confidence = SEEN.confidence * (np.arange(21) < 9)
    busts = replace(SEEN, confidence=confidence, outlined=np.zeros(len(SEEN), bool))
    found = recover_bodies(busts, CAMERA)
    scrambled = recover_bodies(replace(busts, keypoints=SEEN.keypoints * (confidence > 0)[..., None]), CAMERA)
    np.testing.assert_allclose(scrambled.bodies.pose, found.bodies.pose)
    growth = found.cues.sole_std / recover_bodies(SEEN, CAMERA).cues.sole_std
    assert growth.min() > 1


def test_the_soles_uncertainty_grows_as_its_error_does_when_the_legs_are_missing():
    batch = simulated(Repertoire.build(mannequin(), [], np.random.default_rng(0)))(500, np.random.default_rng(1))
    truth, seen, rows = batch.truth, batch.observations, np.arange(len(batch.truth))
    whole = (seen.confidence[:, 5:17] > 0.5).all(axis=1) & ~seen.evidence.given

    def lowest(points):
        return points[rows, np.vecdot(points, truth.up[:, None]).argmin(axis=1)]

    means = []
    for kept in (21, 9):
        cut = replace(seen, confidence=seen.confidence * (np.arange(21) < kept), outlined=np.zeros(len(seen), bool))
        views = view_people(cut, PLANE_CAMERA, truth.frame)
        found = predict(shipped_network(), views, Neighbours(*crowd_mates(truth.crowd)))
        estimate = Estimate(found.root, found.angles, found.place, found.shape)
        soles = [
            lowest(points)
            for points in (bodies_in_camera(estimate, truth.height, views, mannequin()).keypoints(), truth.keypoints)
        ]
        errors = abs(perspective(soles[0]) - perspective(soles[1]))[:, 1] * soles[1][:, 2] / truth.height
        assert 0.8 < np.mean((errors < 2 * found.sole_std)[whole]) < 1
        means.append(np.mean([errors[whole], found.sole_std[whole]], axis=1))
    error_growth, std_growth = means[1] / means[0]
    assert error_growth > 1.5
    assert 1 / 1.5 < std_growth / error_growth < 1.5


@pytest.mark.parametrize("count", [0, 1, 2, 18])
@pytest.mark.parametrize("fault", ["boxes alone", "one point", "noise", "twins"])
def test_degenerate_people_get_finite_bodies_within_the_joint_limits(count, fault):
    observations = {
        "boxes alone": replace(SEEN, confidence=0 * SEEN.confidence),
        "one point": replace(SEEN, keypoints=0 * SEEN.keypoints + 300, outlined=~SEEN.outlined),
        "noise": replace(SEEN, keypoints=np.random.default_rng(0).uniform(-500, 2500, SEEN.keypoints.shape)),
        "twins": SEEN[np.zeros(len(SEEN), int)],
    }[fault][:count]
    bodies, joints = recover_bodies(observations, CAMERA).bodies, articulation(mannequin())
    assert len(bodies) == count
    assert np.isfinite(bodies.keypoints()).all()
    assert (bodies.pelvis[:, 2] > 0).all()
    np.testing.assert_allclose(joints.limited(joints.angles(bodies.pose)), joints.angles(bodies.pose), atol=1e-9)


def told(count, up_std=0.02, clearance_std=0.06):
    same = np.ones(count)
    return GroundCues(same[:, None] * GROUND.normal, up_std * same, GROUND.offset * same, clearance_std * same)


def test_a_told_ground_betters_the_up_directions_poses_and_heights():
    batch = simulated(Repertoire.build(mannequin(), [], np.random.default_rng(0)))(300, np.random.default_rng(1))
    truth, views = batch.truth, view_people(batch.observations, PLANE_CAMERA, batch.truth.frame)
    exact = GroundCues(truth.up, np.full(len(truth), 0.02), truth.camera_height, np.full(len(truth), 0.06))

    def errors(ground):
        found = predict(shipped_network(), views, Neighbours(*crowd_mates(truth.crowd)), ground=ground)
        up, root = (views.camera_from_view @ part for part in (found.up[..., None], found.root))
        misses = up[..., 0] - truth.up, (root - truth.root)[..., 1], np.log(found.height / truth.height)[:, None]
        return np.array([np.linalg.norm(miss, axis=1).mean() for miss in misses])

    np.testing.assert_array_less(errors(exact) / errors(None), [0.5, 0.97, 0.95])


def test_a_ground_of_infinite_uncertainty_says_nothing():
    unknown = recover_bodies(SEEN, CAMERA, ground=told(len(SEEN), np.inf, np.inf))
    np.testing.assert_array_equal(unknown.bodies.pose, recover_bodies(SEEN, CAMERA).bodies.pose)


def test_weights_of_format_1_predict_what_they_did_and_take_no_second_pass():
    network, views = (
        load_network(Path(__file__).with_name("weights_format_1.safetensors")),
        view_people(SEEN[:3], CAMERA),
    )
    found = predict(network, views, nearest_neighbours(views), ground=told(3))
    assert found.height == pytest.approx([1.63902, 1.64984, 1.63969], abs=1e-5)
    assert not network.heeds_ground


def test_weights_of_format_2_predict_what_they_did_with_their_own_resnet():
    network = load_network(Path(__file__).with_name("weights_format_2.safetensors"))
    photo, three = open_photo(np.full((1000, 1600, 3), (200, 90, 30), np.uint8)), SEEN[:3]
    features = resnet_features(network.weights, network.notes["backbone"], photo, three.boxes)
    views = view_people(replace(three, evidence=replace(three.evidence, feature=features)), CAMERA)
    found = predict(network, views, nearest_neighbours(views), ground=told(3))
    assert found.height == pytest.approx([1.84388, 1.85586, 1.90680], abs=1e-3)


@pytest.mark.parametrize("activity", ["lie", "crouch", "ride", "handstand", "tumble"])
def test_unusual_poses_survive(activity):
    spots = np.random.default_rng(1).uniform((-3, 6), (3, 11), (12, 2))
    truth = crowd(spots, activity)
    observations = seen(truth)
    found = recover_bodies(observations, CAMERA).bodies
    similarity = keypoint_similarity(CAMERA.project(found.keypoints()), observations.keypoints, observations.boxes)
    assert similarity[:, 5:17].mean() > 0.93
    trunks = [rotation_matrix(bodies.pose[:, 0])[..., 1] for bodies in (found, truth)]
    assert np.median(np.vecdot(*trunks)) > np.cos(np.radians(25))


@pytest.mark.parametrize("build", [-0.15, 0.4])
def test_a_body_takes_the_build_that_is_seen(build):
    evidence = replace(SEEN.evidence, given=np.ones(len(SEEN), bool), build=np.full(len(SEEN), build))
    bodies = recover_bodies(replace(SEEN, evidence=evidence, outlined=~SEEN.outlined), CAMERA).bodies
    np.testing.assert_allclose(mannequin().build(bodies.shape, bodies.height), build, atol=0.08)


def test_two_parties_far_apart_are_two_groups():
    spots = np.array([[-3.7, 8], [-3, 8], [-2.3, 8], [2.3, 9], [3, 9], [3.7, 9]])
    parties = crowd(spots, ["stand"] * 3 + ["sit"] * 3, np.repeat([0.2, -0.3], 3))
    assert find_groups(parties.pelvis, recover_bodies(seen(parties), CAMERA).alike).tolist() == [0, 0, 0, 1, 1, 1]


def test_each_hyperedge_is_a_seed_and_its_nearest_by_affinity():
    views = view_people(SEEN[:9], CAMERA)
    neighbours = nearest_neighbours(views)
    found = predict(shipped_network(), views, neighbours)
    ranked = np.take_along_axis(neighbours.rows, np.argsort(-found.affinity, axis=1), axis=1)
    assert found.hyperedges.keys() == {1, 3, 5}
    for scale, edges in found.hyperedges.items():
        np.testing.assert_array_equal(edges.members, ranked[:, :scale])


@pytest.mark.parametrize("reasoning", ["hypergraph", "transformer", "individual"])
def test_padding_is_masked_and_only_reasoning_hears_the_neighbours(reasoning):
    architecture = Architecture(reasoning, width=32, node_width=16)
    network = Network(architecture, initial_weights(architecture, np.random.default_rng(0)))
    views = view_people(SEEN[:6], CAMERA)
    everyone = nearest_neighbours(views)
    alone = Neighbours(everyone.rows, everyone.rows == everyone.rows[:, :1])
    single = predict(network, views[:1], nearest_neighbours(views[:1])).angles[0]
    np.testing.assert_allclose(predict(network, views, alone).angles[0], single, atol=1e-12)
    assert np.allclose(predict(network, views, everyone).angles[0], single, atol=1e-6) == (reasoning == "individual")


def test_pytorch_predicts_what_numpy_does():
    network, views = shipped_network(), view_people(SEEN, CAMERA)
    neighbours = nearest_neighbours(views)
    in_torch = Network(
        network.architecture, {name: torch.from_numpy(values) for name, values in network.weights.items()}
    )
    found = predict(
        in_torch, views, Neighbours(torch.from_numpy(neighbours.rows), torch.from_numpy(neighbours.present))
    )
    np.testing.assert_allclose(found.angles, predict(network, views, neighbours).angles, atol=1e-4)


def test_weights_come_back_from_a_file_and_other_files_are_named(tmp_path):
    path = tmp_path / "weights.safetensors"
    save_network(shipped_network(), path)
    np.testing.assert_array_equal(
        load_network(path).weights["output.weight"], shipped_network().weights["output.weight"]
    )
    for spoil in (lambda: save_file({"other": np.zeros(1)}, path), lambda: path.write_text("not weights"), path.unlink):
        spoil()
        with pytest.raises(InputError, match=r"weights\.safetensors"):
            load_network(path)
