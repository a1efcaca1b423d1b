import numpy as np
import pytest

from crowdmesh.geometry.camera import Camera
from crowdmesh.render import raster
from crowdmesh.render.raster import DepthBuffer, Orthographic, vertex_normals

CAMERA = Camera(48, 36, 40.0, 44.0, 22.0, 19.0)
BOTH_SIDES = np.array([[0, 1, 2], [0, 2, 1]])


def draw(view, vertices, faces=BOTH_SIDES):
    buffer = DepthBuffer(view)
    mesh, points = np.full(buffer.depth.size, -1), np.zeros((buffer.depth.size, 3))
    for fragments in buffer.draw(vertices, faces):
        mesh[fragments.pixel] = fragments.mesh
        points[fragments.pixel] = fragments.interpolate(np.moveaxis(vertices, 2, 0)).T
    return mesh, buffer.depth.ravel(), points


def centres(view):
    return np.stack(np.meshgrid(np.arange(view.width), np.arange(view.height)), axis=-1).reshape(-1, 2) + 0.5


def trace(triangles):
    """The nearest triangle along each pixel's ray, and its depth, by solving for the hit."""
    shares = np.einsum("tij,pj->tpi", np.linalg.inv(triangles.mT), CAMERA.rays(centres(CAMERA)))
    depth = np.where((shares > 0).all(axis=-1), 1 / shares.sum(axis=-1), np.inf)
    return np.where(np.isfinite(depth.min(axis=0)), depth.argmin(axis=0), -1), depth.min(axis=0)


@pytest.mark.parametrize("distance", [4.0, 0.3, -1.0])
@pytest.mark.parametrize("step", [50, 400_000])
def test_agrees_with_ray_tracing_even_behind_the_camera(distance, step, monkeypatch):
    monkeypatch.setattr(raster, "_PIXELS_PER_STEP", step)
    triangles = np.random.default_rng(0).normal(size=(25, 3, 3)) + np.array([0, 0, distance])
    mesh, depth, points = draw(CAMERA, triangles)
    true_mesh, true_depth = trace(triangles)
    assert (mesh >= 0).sum() > 100
    np.testing.assert_array_equal(mesh, true_mesh)
    np.testing.assert_allclose(depth, true_depth, rtol=1e-3)
    np.testing.assert_allclose(CAMERA.project(points[mesh >= 0]), centres(CAMERA)[mesh >= 0], atol=0.02)


def test_triangles_that_share_an_edge_cover_each_pixel_once():
    square = np.array([[[-4.5, -4.5, 1], [-4.5, 3.5, 1], [3.5, 3.5, 1], [3.5, -4.5, 1]]])
    (fragments,) = DepthBuffer(Orthographic(20, 20, 1.0, 10, 10)).draw(square, np.array([[0, 1, 2], [0, 2, 3]]))
    assert len(fragments.pixel) == len(set(fragments.pixel)) == 64
    assert set(fragments.face) == {0, 1}


def test_orthographic_depth_is_linear_and_may_be_negative():
    view = Orthographic(20, 10, 5.0, 10, 5)
    mesh, depth, _ = draw(view, np.array([[[-50.0, -50, -53], [50, -50, 47], [0, 50, -3]]]))
    assert (mesh == 0).all()
    np.testing.assert_allclose(depth, (centres(view)[:, 0] - 10) / 5 - 3, atol=1e-4)


def test_only_the_outside_is_drawn():
    triangle, face = np.array([[[0.0, 0, 2], [0, 1, 2], [1, 0, 2]]]), BOTH_SIDES[:1]
    np.testing.assert_allclose(vertex_normals(triangle, face)[:, 0, 0], [0, 0, -1])
    assert (draw(CAMERA, triangle, face)[0] == 0).any()
    assert (draw(CAMERA, triangle, face[:, ::-1])[0] == -1).all()


def test_distortion_moves_a_small_triangle_to_where_the_camera_projects_it():
    camera = Camera(400, 300, 300.0, 300.0, 200.0, 150.0, (-0.3, 0.05, 0.01, -0.01))
    triangle = np.array([[[1.2, 0.8, 2], [1.3, 0.8, 2], [1.2, 0.9, 2]]])
    mesh, _, _ = draw(camera, triangle)
    np.testing.assert_allclose(centres(camera)[mesh == 0].mean(axis=0), camera.project(triangle[0]).mean(0), atol=0.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shift", [(1e12, 0, 1), (0, -1e9, 1e-9), (0, 0, -5), (np.nan, 0, 1), (30, 0, 0)])
def test_triangles_out_of_sight_draw_nothing(shift):
    assert (draw(CAMERA, np.eye(3)[None] + np.array(shift))[0] == -1).all()


def test_no_meshes_draw_nothing():
    assert not any(len(part.pixel) for part in DepthBuffer(CAMERA).draw(np.zeros((0, 3, 3)), BOTH_SIDES))
