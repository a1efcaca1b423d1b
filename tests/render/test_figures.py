import numpy as np
import pytest
from render_scenes import standing

from crowdmesh.render.canvas import Canvas, place_badges, round_step
from crowdmesh.render.curves import draw_curves
from crowdmesh.render.groups import draw_groups
from crowdmesh.render.palette import person_colours

pytestmark = pytest.mark.filterwarnings("error")


def groups_figure(count, collectiveness):
    rng = np.random.default_rng(0)
    scene = standing(rng.uniform((-3, 6, 0), (3, 12, 0), (count, 3)))
    members = (np.arange(count)[:, None] + np.arange(5)) % max(count, 1)
    scales = [(members[:, :size], np.full(count, collectiveness)) for size in (1, 3, 5)]
    return draw_groups(scene, None, rng.normal(size=(count, 8)), scales)


def test_hyperedges_are_coloured_by_their_collectiveness():
    strongest = [(groups_figure(6, value) == (253, 214, 92)).all(axis=-1).sum() for value in (0.0, 1.0)]
    cells, cell_area = 6 * (1 + 3 + 5), 50**2
    assert strongest[1] - strongest[0] == pytest.approx(cells * cell_area, rel=0.1)


def test_the_groups_figure_has_one_size_for_any_number_of_people():
    assert len({groups_figure(count, 0.5).shape for count in (0, 1, 70)}) == 1


def test_a_falling_curve_is_drawn_falling_and_gaps_are_skipped():
    drawn = draw_curves([0, 10, 20, 30], {"loss": [4, 3, np.nan, 1]})
    rows, columns = np.nonzero((drawn == person_colours(1)[0]).all(axis=-1))
    assert np.corrcoef(columns, rows)[0, 1] > 0.999
    assert np.ptp(columns) > 300


@pytest.mark.parametrize("values", [[], [0.0], [2.0, 2.0], [np.inf, np.nan], [1e-9, 1e12]])
def test_short_flat_and_diverged_curves_are_drawn(values):
    assert draw_curves(range(len(values)), dict.fromkeys("abcd", values)).shape == (500, 1200, 3)


def test_a_badge_moves_to_its_next_choice_or_is_left_out():
    canvas, colours = Canvas.blank(120, 40), person_colours(3)
    place_badges(
        canvas, 20, np.tile([(20.0, 20), (60, 20), (100, 20)], (3, 1, 1)), colours, np.array([[60, 20]]), np.arange(3)
    )
    columns = [np.nonzero((canvas.pixels() == colour).all(axis=-1))[1] for colour in colours]
    assert [round(found.mean(), -1) for found in columns if len(found)] == [20, 100]


def test_steps_are_round():
    assert [round_step(least) for least in (0.3, 1, 1.1, 5.5, 41)] == pytest.approx([0.5, 1, 2, 10, 50])
