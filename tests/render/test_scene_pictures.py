from dataclasses import replace

import numpy as np
import pytest
from render_scenes import CAMERA, GROUND, standing

from crowdmesh.geometry.boxes import box_iou
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.render import detail_for
from crowdmesh.render.canvas import Canvas, badge_size
from crowdmesh.render.crowd import moved
from crowdmesh.render.overlay import draw_overlay
from crowdmesh.render.palette import person_colours
from crowdmesh.render.panels import draw_above, draw_side
from crowdmesh.render.plan import draw_plan
from crowdmesh.render.view import draw_view
from crowdmesh.render.world import Panel, WorldScene

pytestmark = pytest.mark.filterwarnings("error")
SIZE = (600, 400)


def grey(camera, shrink=1):
    return np.full((camera.height // shrink, camera.width // shrink, 3), 128, np.uint8)


def showing(pixels, person):
    """Where the picture has a person's hue."""
    chroma, wanted = (colour - colour.mean(-1, keepdims=True) for colour in (pixels, person_colours(person + 1)[-1]))
    strength = np.linalg.norm(chroma, axis=-1)
    return (strength > 45) & (chroma @ wanted > 0.97 * strength * np.linalg.norm(wanted))


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def test_colours_depend_on_the_index_alone_and_neighbours_differ():
    colours = person_colours(500)
    for count in (0, 1, 12, 13, 99):
        np.testing.assert_array_equal(person_colours(count), colours[:count])
    assert np.linalg.norm(np.diff(colours.astype(int), axis=0), axis=1).min() > 60


def test_crowds_get_the_coarse_mesh():
    assert (detail_for(0), detail_for(5), detail_for(1000)) == ("fine", "fine", "coarse")


@pytest.mark.parametrize("shrink", [1, 2])
@pytest.mark.parametrize("dist", [(), (-0.3, 0.05)])
def test_the_overlay_lies_on_the_people_and_leaves_the_rest_of_the_photo(shrink, dist):
    camera = replace(CAMERA.resized(480, 320), dist=dist)
    scene, photo = standing([(-1.8, 4.5, 0), (1.5, 5, 0)], camera), grey(camera, shrink)
    drawn = draw_overlay(scene, photo, numbered=False)
    assert (photo == 128).all()
    assert (drawn[:, 200 // shrink : 280 // shrink] == 128).all()
    for person, box in enumerate(scene.boxes):
        assert box_iou(box_of(showing(drawn, person)), box / shrink) > 0.88


@pytest.mark.parametrize("nearer", [0, 1])
def test_the_nearer_person_hides_the_other(nearer):
    scene = standing([(0, 4 if person == nearer else 4.5, 0) for person in range(2)])
    x, y = CAMERA.project(scene.bodies.pelvis[nearer] + 0.3 * GROUND.normal).astype(int)
    assert showing(draw_overlay(scene, grey(CAMERA)), nearer)[y, x]


def test_without_a_photo_a_vast_camera_gives_a_picture_of_bounded_size():
    drawn = draw_overlay(standing([(0, 20, 0)], Camera.centred(80_000, 10_000, 30_000.0)), None)
    assert drawn.shape == (200, 1600, 3)
    assert showing(drawn, 0).any()


def test_moving_bodies_moves_their_points():
    bodies, to_world = standing([(1, 4, 0)]).bodies, GROUND.world_from_camera
    np.testing.assert_allclose(moved(bodies, to_world).keypoints(), to_world.apply(bodies.keypoints()), atol=1e-9)


def test_the_top_view_is_to_scale_with_bars_along_the_line_of_sight():
    scene = standing([(-3, 4, 0), (0, 10, 0)])
    scene = replace(scene, places=replace(scene.places, distance_std=np.array([1.0, 2.0])))
    world = WorldScene.of(scene)
    panel = Panel.above(world, SIZE)
    drawn, scale, (x, y) = draw_above(world, panel, numbered=0), panel.view.pixels_per_metre, panel.at(world.eye)
    assert panel.holds(world.eye)
    reach = 2 * 10 / np.hypot(10, GROUND.offset)
    np.testing.assert_allclose((y - box_of(showing(drawn, 1))[[3, 1]]) / scale, [10 - reach, 10 + reach], atol=0.08)
    rows, columns = np.nonzero(showing(drawn, 0))
    assert np.median((columns - x) / (y - rows)) == pytest.approx(-3 / 4, abs=0.03)
    assert min(panel.graduations(1, 1), key=lambda mark: abs(mark[0] - (y - 10 * scale)))[1] == 10


def test_the_side_view_shows_how_high_people_are():
    world = WorldScene.of(standing([(0, 4, 0), (0, 6, 1.0)]))
    panel = Panel.side(world, SIZE)
    drawn = draw_side(world, panel, numbered=0)
    for person, heights in enumerate([(1.7, 0), (2.7, 1)]):
        rows = box_of(showing(drawn, person))[[1, 3]]
        np.testing.assert_allclose((panel.view.cy - rows) / panel.view.pixels_per_metre, heights, atol=0.08)


def test_a_distant_group_fills_the_drawing():
    world = WorldScene.of(standing([(-1, 200, 0), (1, 201, 0)]))
    for panel in (Panel.above(world, SIZE), Panel.side(world, SIZE)):
        assert panel.view.pixels_per_metre > 50
        assert all(panel.holds(point) for point in world.position)


def test_the_view_holds_everyone_whole():
    drawn = draw_view(standing([(-3, 4, 0), (2, 9, 0), (0, 6, 2)]), SIZE)
    boxes = np.array([box_of(showing(drawn, person)) for person in range(3)])
    assert (boxes[:, :2] > 10).all() and (boxes[:, 2:] < np.array(SIZE) - 10).all()
    assert (boxes[:, 3] - boxes[:, 1] > 70).all()


SCENES = {
    "nobody": lambda: standing([]),
    "nobody and no ground": lambda: replace(standing([]), ground=None),
    "no ground": lambda: replace(standing([(0, 2, 0)]), ground=None),
    "around the lens": lambda: standing([(0, 0.1, 0), (0, -3, 0)]),
    "kilometres apart": lambda: standing([(0, 4, 0), (900, 5000, 0)]),
    "overhead": lambda: standing([(0, 0, 0), (1, 1, 0)], ground=Ground(up_from_tilt(np.pi / 2, 0.0), 8.0)),
    "camera on the ground": lambda: standing([(0, 5, 0)], ground=Ground(up_from_tilt(0.0, 0.0), 0.0)),
    "camera under the ground": lambda: standing([(0, 5, 0)], ground=Ground(up_from_tilt(0.0, 0.0), -1.0)),
    "crowd": lambda: standing(np.random.default_rng(0).uniform((-9, 15, 0), (9, 40, 0), (120, 3))),
}


@pytest.mark.parametrize("name", SCENES)
def test_odd_scenes_are_drawn(name):
    scene = SCENES[name]()
    assert draw_overlay(scene, None).shape == draw_overlay(scene, grey(CAMERA)).shape == (160, 240, 3)
    assert draw_view(scene, (160, 90)).shape == (90, 160, 3)
    assert showing(draw_plan(scene)[::2, ::2], 0).sum() > 20 or not len(scene.bodies)


def test_a_large_crowd_has_numbers_that_do_not_overlap(monkeypatch):
    badges = []
    monkeypatch.setattr(Canvas, "badge", lambda _, centre, number, __, size: badges.append((*centre, number, size)))
    spots = [(x, y, 0) for x in np.linspace(-4, 4, 12) for y in np.linspace(9, 20, 6)]
    camera = CAMERA.resized(1200, 800)
    draw_overlay(standing(spots, camera), grey(camera))
    centres, halves = np.array(badges)[:, :2], np.array([badge_size(*each[2:]) for each in badges]) / 2 - 2
    assert len({each[2] for each in badges}) == len(badges) > len(spots) / 2
    boxes = np.c_[centres - halves, centres + halves]
    assert np.count_nonzero(box_iou(boxes[:, None], boxes)) == len(badges)
