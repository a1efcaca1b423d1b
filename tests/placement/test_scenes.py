"""Each kind of scene, with exact truth."""

from dataclasses import replace

import numpy as np
import pytest
from placement.staging import scattered, stage, supports

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import ON_LEGS
from crowdmesh.calibration.scene_cues import bounded
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector
from crowdmesh.likelihood.unit_bodies import lowest_point
from crowdmesh.placement import Known
from crowdmesh.placement.groups import find_groups
from crowdmesh.scene.records import RESTS


@pytest.mark.parametrize(
    ("camera_height", "pitch", "roll", "near", "far"),
    [(1.5, 4, 0, 5, 14), (0.7, -3, 2, 5, 12), (7, 16, -3, 14, 35), (40, 25, 1, 60, 160), (1.5, 2, 45, 6, 14)],
)
def test_finds_the_ground_from_any_viewpoint(camera_height, pitch, roll, near, far):
    wide = Camera.centred(1600, 1600, 1300)
    scene = stage(*scattered(12, near, far), camera_height=camera_height, pitch=pitch, roll=roll, camera=wide)
    placed = scene.place()
    assert scene.tilt_error(placed) < 1.5
    assert placed.ground.offset == pytest.approx(camera_height, rel=0.06)
    assert np.median(scene.errors(placed)) < 0.03
    assert set(supports(placed)) == {"ground"}
    assert placed.ground.elevation(placed.places.position) == pytest.approx(0, abs=1e-9)


def test_seen_from_above():
    spots = [(1.5 * column, 1.5 * row) for row in range(-1, 4) for column in range(-3, 4)]
    scene = stage(spots, scattered(len(spots))[1], camera_height=12, pitch=80)
    placed = scene.place()
    assert scene.tilt_error(placed) < 3
    assert scene.errors(placed).max() < 0.04
    assert set(supports(placed)) == {"ground"}


def test_a_child_among_adults_is_small_and_near_with_a_childs_proportions():
    spots, heights = scattered(6)
    heights[3] = 1.05
    scene = stage(spots, heights)
    grown = mannequin().typical_shape(np.full(6, 1.7))
    placed = replace(scene, bodies=replace(scene.bodies, shape=grown)).place()
    assert placed.bodies.height[3] == pytest.approx(1.05, abs=0.08)
    assert scene.errors(placed)[3] < 0.06
    before, after = (np.linalg.norm(shape[3] - scene.truth.shape[3]) for shape in (grown, placed.bodies.shape))
    assert after < 0.5 * before
    assert np.delete(placed.bodies.shape, 3, 0) == pytest.approx(np.delete(grown, 3, 0))


def test_a_row_by_height_stays_a_row():
    heights = np.linspace(1.0, 1.75, 9)
    scene = stage([(x, 6) for x in np.linspace(-2.2, 2.2, 9)], heights, camera_height=1.1, pitch=2)
    placed = scene.with_cues(slice(None), child_log_odds=np.interp(heights, (1.1, 1.7), (4, -2.5))).place()
    depth = placed.bodies.pelvis[:, 2]
    assert depth.max() / depth.min() < 1.15
    assert placed.bodies.height[-1] == pytest.approx(1.75, abs=0.08)
    assert placed.bodies.height[-1] > 1.5 * placed.bodies.height[0]


def test_a_jumper_stays_in_the_air_and_does_not_tilt_the_ground():
    spots, heights = scattered(6)
    spots[4].append(0.6)
    heights[4] = 1.72
    scene = stage(spots, heights).with_cues(4, contact=0.3)
    placed = scene.place()
    assert supports(placed) == ["ground"] * 4 + ["airborne", "ground"]
    assert scene.tilt_error(placed) < 1.5
    assert placed.ground.elevation(placed.bodies.outline()[4]).min() == pytest.approx(0.6, abs=0.12)
    assert placed.ground.elevation(placed.places.position[4]) == pytest.approx(0, abs=1e-9)
    assert scene.errors(placed)[4] < 0.06


@pytest.mark.parametrize("elevation", [3.0, 12.0, -2.5])
def test_one_outlier_is_not_dragged_to_the_ground(elevation):
    spots, heights = scattered(7)
    scene = stage([*spots, (3, 35, elevation)], [*heights, 1.7])
    placed = scene.place()
    assert scene.tilt_error(placed) < 1.5
    assert supports(placed)[-1] == "raised"
    assert scene.errors(placed)[-1] < 0.05


def test_people_who_sit_crouch_and_lie_rest_on_the_ground():
    activities = ["stand", "sit", "sit_floor", "lie", "crouch", "walk", "sit"]
    scene = stage(*scattered(7, 4, 10), activities=activities, pitch=8)
    placed = scene.place()
    assert set(supports(placed)) == {"ground"}
    assert placed.ground.elevation(placed.bodies.outline()).min(axis=1) == pytest.approx(0, abs=0.04)
    assert scene.errors(placed).max() < 0.05


def test_people_on_a_stage_share_its_level():
    floor = [(x, 5 + 0.6 * (i % 2)) for i, x in enumerate(np.linspace(-2, 2, 5))] + [(5.5, 11), (-6, 12)]
    raised = [(x, 8 + 2 * (i % 2), 0.9) for i, x in enumerate(np.linspace(-3, 3, 5))]
    scene = stage(floor + raised, scattered(12)[1])
    placed = scene.place()
    assert supports(placed) == ["ground"] * 7 + ["raised"] * 5
    assert scene.tilt_error(placed) < 1.5
    assert placed.ground.elevation(placed.places.position[7:]) == pytest.approx(0.9, abs=0.1)


def steps(rows, columns, ahead, activity):
    """Rows that rise at 31 degrees."""
    grid = [(row, column - columns // 2) for row in range(rows) for column in range(columns)]
    spots = [(0.9 * column + 0.4 * (row % 2), ahead + 0.75 * row, 0.45 * row) for row, column in grid]
    return stage(spots, scattered(len(spots))[1], activities=activity, pitch=-2)


def test_stands_are_not_taken_for_a_floor_seen_from_above():
    scene = steps(8, 9, 12, "sit")
    placed = scene.place()
    assert scene.tilt_error(placed) < 7
    assert np.median(scene.errors(placed)) < 0.04
    assert supports(placed) == ["ground"] * 9 + ["raised"] * 63


def test_stands_behind_a_court_leave_the_court_level():
    court, heights = scattered(8, 6, 14)
    seats = [(0.9 * column, 18 + 0.8 * row, 0.4 * row) for row in range(1, 9) for column in range(-3, 3)]
    scene = stage(court + seats, np.resize(heights, 56), activities=["stand"] * 8 + ["sit"] * 48, pitch=0)
    placed = scene.place()
    assert scene.tilt_error(placed) < 1.5
    assert placed.ground.offset == pytest.approx(1.5, abs=0.15)
    assert supports(placed)[:8] == ["ground"] * 8
    assert set(supports(placed)[14:]) == {"raised"}
    assert placed.ground.elevation(placed.places.position[-6:]) == pytest.approx(3.2, abs=0.3)
    assert placed.bodies.height.min() > 1.55


def test_a_known_camera_height_holds_before_stands_with_an_empty_floor():
    seats = [(0.9 * column, 14 + 0.8 * row, 2 + 0.4 * row) for row in range(8) for column in range(-3, 3)]
    placed = stage(seats, scattered(48)[1], activities="sit", pitch=-6).place(known=Known(camera_height=1.5))
    assert placed.ground.offset == pytest.approx(1.5, abs=0.02)
    assert set(supports(placed)) == {"raised"}


def test_before_stands_a_jumper_is_over_the_court_or_over_their_own_row():
    court, heights = scattered(8, 6, 14)
    seats = [(0.9 * column, 18 + 0.8 * row, 0.4 * row) for row in range(1, 9) for column in range(-3, 3)]
    scene = stage([*court, *seats, (2, 10, 0.9), (4, 23, 3.1)], np.resize(heights, 58), pitch=0)
    placed = scene.with_cues(slice(56, None), contact=0.02).place()
    assert supports(placed)[56:] == ["airborne", "raised"]
    assert placed.ground.elevation(placed.places.position[56:]) == pytest.approx([0, 3], abs=0.4)


def test_a_pair_through_a_long_lens_stays_side_by_side():
    scene = stage([(-0.3, 30), (0.3, 30)], [1.64, 1.8], camera=Camera.centred(1600, 1200, 15_000), pitch=1)
    hidden = replace(scene, observations=replace(scene.observations, outlined=np.zeros(2, bool)))
    depth = hidden.with_cues(slice(None), sole_std=0.3).place().bodies.pelvis[:, 2]
    assert abs(depth[0] - depth[1]) < 2, "their sizes alone would put them 2.8 m apart"


def test_a_few_people_on_stairs_need_the_photos_lines_to_show_it():
    scene = steps(4, 3, 5, "stand")
    placed = scene.place(scene_cues=[lambda view: bounded((view.up - scene.ground.normal) / np.radians(2), 8)])
    assert scene.tilt_error(placed) < 1.5
    assert placed.ground.elevation(placed.places.position) == pytest.approx(np.repeat(0.45 * np.arange(4), 3), abs=0.12)
    assert supports(placed) == ["ground"] * 3 + ["raised"] * 9
    assert np.median(scene.errors(scene.place())) < 0.05, "distances hold even if the stairs pass for a floor"


def test_up_directions_that_hardly_show_the_pitch_do_not_outvote_the_feet():
    scene = stage(*scattered(30, 10, 35), camera_height=7, pitch=17)
    placed = scene.with_cues(slice(None), up=up_from_tilt(np.radians(5), 0.0), up_std=np.radians(2)).place()
    assert scene.tilt_error(placed) < 1.5


def test_bodies_that_lean_along_the_line_of_sight_are_stood_up():
    scene = stage([(0, 18), (1, 22), (-1, 26), (0.5, 30)], [1.72] * 4, camera_height=7, pitch=17)
    lean, pose = rotation_matrix(np.radians([-10.0, 0, 0])), scene.bodies.pose.copy()
    pose[:, 0] = rotation_vector(lean @ rotation_matrix(pose[:, 0]))
    leaning = replace(scene, bodies=replace(scene.bodies, pose=pose)).with_cues(
        slice(None), up=lean @ scene.ground.normal
    )
    placed = leaning.place(known=Known(pitch_degrees=17))
    left = rotation_vector(rotation_matrix(placed.bodies.pose[:, 0]) @ rotation_matrix(scene.truth.pose[:, 0]).mT)
    assert np.degrees(np.linalg.norm(left, axis=1)).max() < 1.5


def test_a_body_squeezed_into_a_half_hidden_box_is_not_pushed_away():
    spots, heights = scattered(8, 6, 18)
    scene = stage([*spots, (0, 16), (0, 14)], [*heights, 1.72, 1.72], camera_height=3.5, pitch=10)
    crown = lowest_point(scene.bodies.outline(), -scene.cues.up)[8]
    pelvis, boxes = scene.bodies.pelvis.copy(), scene.observations.boxes.copy()
    pelvis[8] += 0.25 * crown
    bodies = replace(scene.bodies, pelvis=pelvis)
    boxes[8] = box_around(scene.camera.project(bodies.outline()))[8]
    confidence = scene.observations.confidence.copy()
    confidence[8] = np.where(np.arange(21) < 13, 0.6, 0.1)
    seen = replace(scene.observations, boxes=boxes, confidence=confidence)
    placed = replace(scene, bodies=bodies, observations=seen).place()
    assert scene.errors(placed)[8] < 0.06
    assert placed.bodies.height[8] == pytest.approx(1.72, abs=0.08)
    assert supports(placed)[8] == "unseen"


def test_a_fragment_of_a_person_does_not_sink_through_the_ground():
    scene = stage(*scattered(12, 12, 30), camera_height=7, pitch=18).with_cues(5, size_std=0.2)
    pelvis = scene.bodies.pelvis.copy()
    pelvis[5] *= 3.5
    placed = replace(scene, bodies=replace(scene.bodies, pelvis=pelvis)).place()
    assert placed.ground.elevation(placed.bodies.outline()[5]).min() == pytest.approx(0, abs=0.15)
    assert scene.tilt_error(placed) < 1.5


def test_nobody_is_made_a_giant_to_reach_the_ground():
    spots, heights = scattered(9)
    spots[4].append(0.3)
    placed = stage(spots, heights).with_cues(4, size_std=0.07).place(known=Known(camera_height=1.5, pitch_degrees=4))
    assert placed.bodies.height[4] < 2


def test_a_box_pins_feet_that_the_network_is_unsure_of():
    scene = stage(*scattered(6)).with_cues(slice(None), sole_std=0.15)
    unboxed = replace(scene, observations=replace(scene.observations, outlined=np.zeros(6, bool)))
    assert set(supports(scene.place())) == {"ground"}
    assert scene.errors(scene.place()).mean() < 0.8 * scene.errors(unboxed.place()).mean()


def test_a_blurred_crowd_of_adults_does_not_become_children():
    scene = stage(*scattered(80, 10, 30), camera_height=5, pitch=14)
    blur = np.exp(np.random.default_rng(0).normal(0, 0.25, (80, 1)))
    scene = replace(scene, bodies=replace(scene.bodies, pelvis=scene.bodies.pelvis * blur))
    placed = scene.with_cues(slice(None), size_std=0.18, child_log_odds=1.0).place()
    assert np.median(placed.bodies.height) > 1.6


def test_a_lone_half_body_portrait_says_that_it_knows_little():
    camera = Camera.centred(900, 1200, 1000, "assumed", 0.5)
    scene = stage([(0, 1.1)], [1.7], camera=camera).with_cues(0, sole_std=0.15, size_std=0.08)
    placed = scene.place()
    assert supports(placed) == ["unseen"]
    assert placed.places.distance_std[0] > 0.2 * np.linalg.norm(placed.places.position[0])
    assert placed.places.height_std[0] > 0.07
    assert placed.camera.focal_log_std > 0.4
    assert placed.bodies.height[0] == pytest.approx(1.7, abs=0.06)


def test_guessed_legs_do_not_move_a_body_or_the_ground():
    scene = stage(*scattered(6)).with_cues(2, sole_std=0.25)
    crouched = stage(*scattered(6), activities="crouch").bodies.pose
    pose, legs = scene.bodies.pose.copy(), [1, 2, 4, 5]
    pose[2, legs] = crouched[2, legs]
    placed = replace(scene, bodies=replace(scene.bodies, pose=pose)).place()
    assert supports(placed)[2] == "unseen"
    assert scene.tilt_error(placed) < 1.5
    assert scene.errors(placed)[2] < 0.08


def test_a_carried_child_is_at_the_distance_of_its_carrier():
    spots, heights = scattered(5, 7, 14)
    scene = stage([*spots, (0, 5), (0.05, 5.05, 1.25)], [*heights, 1.75, 0.8], activities=["stand"] * 6 + ["sit"])
    placed = scene.with_cues(6, child_log_odds=1.5).place()
    assert supports(placed)[6] != "ground"
    assert placed.bodies.pelvis[6, 2] == pytest.approx(placed.bodies.pelvis[5, 2], abs=0.4)
    assert placed.bodies.height[6] == pytest.approx(0.8, abs=0.1)


def two_in_line(heights, hidden):
    """The second stands 0.35 m behind the first. With their feet out of sight, only size tells their distances."""
    scene = stage([(0, 4), (0.1, 4.35)], heights).with_cues(slice(None), sole_std=0.4)
    confidence = scene.observations.confidence.copy()
    confidence[1, 5:] *= 0.2 if hidden else 1
    return replace(scene, observations=replace(scene.observations, confidence=confidence, outlined=np.zeros(2, bool)))


def test_people_do_not_pass_through_each_other():
    first, second = two_in_line([1.63, 1.77], hidden=False).place().bodies.pelvis
    assert np.linalg.norm(first - second) > 0.18


def test_whoever_hides_another_is_in_front():
    heights = [1.6, 1.82]
    assert np.diff(two_in_line(heights, hidden=False).place().bodies.pelvis[:, 2]) < 0
    assert np.diff(two_in_line(heights, hidden=True).place().bodies.pelvis[:, 2]) > 0.15


def resting(scene, rows, **shares):
    """As the person network would see the scene: everyone on their feet and in plain view, but for `rows`."""
    count, evidence = len(scene.bodies), scene.observations.evidence
    rest = np.tile(np.eye(len(RESTS))[0], (count, 1))
    rest[rows] = [shares.get(name, 0) for name in RESTS]
    evidence = replace(evidence, given=np.ones(count, bool), rest=rest, visibility=evidence.visibility + np.eye(3)[0])
    return replace(scene, observations=replace(scene.observations, evidence=evidence))


def true_distances_are_within_two_stds(scene, placed):
    miss = np.linalg.norm(placed.places.position, axis=1) - np.linalg.norm(scene.positions, axis=1)
    return (np.abs(miss) < 2 * placed.places.distance_std).all()


@pytest.mark.parametrize(("rest", "lift"), [("mount", 0.35), ("mount", 0.9), ("seat", 0.45)])
def test_someone_on_a_mount_or_a_high_seat_is_raised_and_not_farther_off(rest, lift):
    spots, heights = scattered(7)
    scene = stage([*spots, (0.5, 6, lift)], [*heights, 1.72], activities=["stand"] * 7 + ["sit"])
    placed = resting(scene, 7, **{rest: 1}).place()
    assert supports(placed)[7] == "raised"
    assert placed.ground.elevation(placed.places.position[7]) == pytest.approx(lift, abs=0.1)
    assert scene.errors(placed)[7] < 0.05


def test_a_lone_dancer_stays_on_the_ground_unless_clearly_in_the_air():
    scene = stage([(0, 4)], [1.72], camera_height=1.1).with_cues(0, contact=0.01)
    assert supports(resting(scene, 0, feet=0.4, nothing=0.6).place()) == ["ground"]
    assert supports(resting(scene, 0, nothing=1).place()) == ["airborne"]


def test_a_handstand_is_seen_to_rest_on_the_hands():
    scene = stage(*scattered(4), activities="handstand")
    confidence = scene.observations.confidence * ~ON_LEGS
    placed = replace(scene, observations=replace(scene.observations, confidence=confidence)).place()
    assert set(supports(placed)) == {"ground"}


def test_two_who_jump_for_one_ball_are_at_one_distance():
    spots, heights = scattered(7)
    scene = stage([*spots, (0, 9, 0.5), (0.3, 9.2, 0.5)], [*heights, 1.85, 1.58])
    scene = resting(scene.with_cues(8, sole_std=0.1, size_std=0.1), slice(7, None), nothing=0.9, feet=0.1)
    scene.observations.evidence.visibility[8, :-1][ON_LEGS] = 0, 1, 0
    first, second = scene.place().bodies.pelvis[7:, 2]
    assert abs(second - first) < 0.7, "their sizes alone would put them 1.6 m apart"


def test_people_in_a_dugout_are_below_the_ground_and_not_dwarfs():
    spots, heights = scattered(8)
    scene = stage([*spots, (2, 16, -0.9), (4, 16, -0.9)], [*heights, 1.72, 1.72])
    scene = resting(scene.with_cues(slice(8, None), sole_std=0.06, size_std=0.06), [])
    scene.observations.evidence.visibility[8:, :-1][:, ON_LEGS] = 0, 1, 0
    scene.observations.evidence.age[:] = -8, -4, -2, 0
    placed = replace(scene, cues=replace(scene.cues, age=scene.observations.evidence.age)).place()
    assert placed.bodies.height[8:] == pytest.approx(1.72, abs=0.12)
    assert placed.ground.elevation(placed.places.position[8:]) == pytest.approx(-0.9, abs=0.25)


def test_half_bodies_do_not_outvote_whole_ones_on_which_way_is_up():
    scene = stage([(x, 8 + x % 2) for x in np.linspace(-3, 3, 24)], scattered(24)[1])
    halves = np.arange(24) % 6 > 0
    scene = resting(scene.with_cues(halves, up=up_from_tilt(np.radians(20), 0.0), sole_std=0.1), [])
    scene.observations.evidence.visibility[halves, 11:] = 0, 1, 0
    assert scene.tilt_error(scene.place()) < 3


def one_at(lift, **options):
    spots, heights = scattered(7)
    return stage([*spots, (0.5, 8, lift)], [*heights, 1.72], **options)


@pytest.mark.parametrize(
    "scene",
    [
        lambda: one_at(0.15),
        lambda: one_at(0.3),
        lambda: one_at(0.6, camera_height=5, pitch=20),
        lambda: steps(4, 3, 5, "stand"),
        lambda: stage(scattered(8)[0], [1.87] * 8),
        lambda: stage(scattered(8)[0], [1.59] * 8),
    ],
    ids=["a hop", "a low step", "a jump seen from above", "stairs", "tall people", "short people"],
)
def test_the_error_bars_cover_what_a_photo_cannot_tell(scene):
    assert true_distances_are_within_two_stds(scene(), scene().place())


def test_groups_are_small_even_in_a_crowd():
    crowd = [(0.8 * column, 0, 20 + 0.8 * row) for row in range(4) for column in range(7)]
    positions = np.array([(-3, 0, 8), (-2.2, 0, 8), (-1.2, 0, 8.3), (-0.5, 0, 12), *crowd, (0.4, 0, 20)])
    everyone = np.array(np.triu_indices(len(positions), 1))
    groups = find_groups(positions, everyone)
    assert groups[:4].tolist() == [0, 0, 0, 1]
    assert groups[4] == groups[5] == groups[-1]
    assert sorted(np.bincount(groups))[-3:] == [1, 3, 3]
    assert len(set(find_groups(positions, everyone[:, :0]))) == len(positions)
