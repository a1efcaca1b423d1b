import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdmesh.chains import Chains, LeastSquares
from crowdmesh.scene.records import Observations
from crowdmesh.tracking.linking import Sightings, link
from crowdmesh.tracking.stitching import same_people

UP = np.array([0, -1.0, 0])
TIMES = np.arange(60) / 10


def linked(paths, colours, seen=None):
    """Who each row truly is, and who it is taken for. Paths (P, T, 3) are in standing heights."""
    rng = np.random.default_rng(0)
    step, person = np.nonzero(np.ones(paths.shape[1::-1], bool) if seen is None else seen.T)
    pelvis = paths[person, step] * rng.normal(1, 0.02, (len(step), 1)) + rng.normal(0, 0.01, (len(step), 3))
    colour = np.array(colours)[person, None] + rng.normal(0, 0.7, (len(step), 8, 3))
    appearance, same = np.concatenate([colour, np.ones((len(step), 8, 1))], axis=-1), np.ones(len(step))
    ids = link(Sightings(step, TIMES[step], pelvis, 0.03 * same, same, same < 0, 0 * same, appearance), UP)
    return person, ids


def one_to_one(person, ids):
    return len(set(zip(person, ids, strict=True))) == len(set(person)) == len(set(ids))


def walkers(x):
    return np.stack([np.c_[side * x, 0 * x + 0.4, 0 * x + 6] for side in (1, -1)])


@pytest.mark.parametrize("turning_back", [False, True])
def test_colours_tell_whether_two_who_meet_unseen_pass_or_turn_back(turning_back):
    x = 0.3 * (TIMES - 3)
    seen = np.tile(abs(TIMES - 3) > 0.8, (2, 1))
    assert one_to_one(*linked(walkers(abs(x) if turning_back else x), [(60, 150, 140), (170, 120, 110)], seen))


def test_people_dressed_alike_cross_by_their_motion():
    seen = np.stack([abs(TIMES - 3) > 0.4, TIMES >= 0])
    assert one_to_one(*linked(walkers(0.8 * (TIMES - 3)), [(60, 128, 128)] * 2, seen))


def test_a_newcomer_in_other_clothes_is_not_whoever_left_there():
    seen = np.stack([TIMES < 2, TIMES > 3.5])
    assert one_to_one(*linked(walkers(0 * TIMES), [(60, 150, 140), (170, 120, 110)], seen))


def test_racers_dressed_alike_keep_their_ids():
    racers = np.stack([np.c_[9 * (TIMES - 3) + 2.5 * lane, 0 * TIMES + 2, 0 * TIMES + 20 + lane] for lane in range(3)])
    assert one_to_one(*linked(racers, [(60, 128, 128)] * 3))


def test_runners_are_carried_over_between_parts_that_read_other_frames():
    def read(frames, ids):
        boxes = np.concatenate([np.add.outer(20.0 * frames + ahead, (0, 0, 40, 0)) for ahead in (0, 60)])
        boxes[:, 1::2], points = (0, 100), np.zeros((len(boxes), 21, 2))
        rows = {"ids": np.repeat(ids, len(frames)), "frames": np.tile(frames, 2)}
        return Observations(boxes, np.ones(len(boxes)), boxes[:, 0] >= 0, points, points[..., 0], **rows)

    earlier, later = read(np.arange(0, 40, 4), [0, 1]), read(np.arange(10, 60, 4), [7, 5])
    assert same_people(earlier, later, np.arange(60) / 30, 25) == {7: 0, 5: 1}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(1, 3))
def test_least_squares_along_chains_equals_the_dense_solution(lengths, size):
    rng, count = np.random.default_rng(sum(lengths)), sum(lengths)
    chains = Chains(np.repeat(np.arange(len(lengths)), lengths), np.cumsum(rng.uniform(0.1, 1, count)))
    roots, wanted = rng.normal(size=(count, size, size)) + 3 * np.eye(size), rng.normal(size=(count, size))
    problem = LeastSquares(roots.mT @ roots, (roots.mT @ wanted[..., None])[..., 0])
    unknowns = np.eye(count * size).reshape(count, size, -1)
    rows, targets = [roots @ unknowns], [wanted]
    for differences in (chains.velocity, chains.acceleration):
        target, weight = rng.normal(size=(2, len(differences.rows), size))
        problem.add(differences, target, weight**2)
        rows.append(weight[..., None] * differences(unknowns))
        targets.append(weight * target)
    dense = np.linalg.lstsq(np.concatenate(rows).reshape(-1, count * size), np.concatenate(targets).ravel())[0]
    np.testing.assert_allclose(problem.solve().ravel(), dense, atol=1e-6)
    np.testing.assert_allclose(chains.acceleration(chains.times**2), 2)
