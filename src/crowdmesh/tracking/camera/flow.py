"""Finding corners, and following them into the next picture by pyramidal Lucas-Kanade."""

from dataclasses import dataclass

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, Pixels, unit

_CELLS = 220
_WINDOW = 13
_MARGIN = _WINDOW // 2 + 1
_PATCH = (np.indices((_WINDOW, _WINDOW)).reshape(2, -1) - _WINDOW // 2).astype(np.float32)
_MIN_CORNER = 1e-4  # OpenCV's smaller eigenvalue: gradients of about 1.3 grey levels a pixel.
_MIN_ROUNDNESS = 0.06  # About the ratio of the two eigenvalues.
_MIN_CONTRAST = 2.0
_MIN_CORRELATION = 0.8
_PARALLAX_PX = 6.0
MIN_POINTS = 8


@dataclass(frozen=True)
class Flow:
    points: Floats
    """(N, 2): where each point went."""
    found: Bools
    """(N,): it looks there as it did."""
    patches: Floats
    """(N, P): how it looks there, coarsely, as a vector of unit length."""
    testable: int
    """How many were found, or were expected at a place that has texture."""
    agreeing: int
    """How many of those found follow `homography`, give or take some parallax."""
    homography: Floats

    @property
    def share(self) -> float:
        return self.agreeing / max(self.testable, 1)


def new_corners(grey: Pixels, taken: Floats, boxes: Floats) -> Floats:
    """The best corner outside `boxes` in each cell of a grid that holds no point of `taken`.

    One to a cell gives a plain floor its share, and keeps a caption or a tree from outvoting the rest.
    """
    side = max(round(np.sqrt(grey.size / _CELLS)), _WINDOW)
    rows, columns = (-(-length // side) for length in grey.shape)
    strength = np.zeros((rows * side, columns * side), np.float32)
    inner = np.s_[_MARGIN : grey.shape[0] - _MARGIN, _MARGIN : grey.shape[1] - _MARGIN]
    strength[inner] = cv2.cornerMinEigenVal(grey, 5)[inner]
    near_taken = np.hstack([taken - 0.7 * side, taken + 0.7 * side])
    for x0, y0, x1, y1 in np.vstack([boxes, near_taken]).clip(0).astype(int).tolist():
        strength[y0 : y1 + 1, x0 : x1 + 1] = 0
    cells = strength.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)
    free = cells.max(axis=-1) > _MIN_CORNER
    free[tuple((taken[:, ::-1] // side).astype(int).T)] = False
    down, across = np.divmod(cells[free].argmax(axis=-1), side)
    corners: Floats = (np.argwhere(free)[:, ::-1] * side + np.c_[across, down]).astype(np.float32)
    return corners[_is_corner(_slopes(_patches(grey, corners)))] if len(corners) else corners


def follow(before: Pixels, after: Pixels, points: Floats, guess: Floats) -> Flow:
    """Points (N, 2) of one picture in the next, sought from where the homography `guess` takes them."""
    if not len(points):
        return Flow(points, np.zeros(0, bool), np.zeros((0, len(_PATCH[0, ::4]))), 0, 0, np.eye(3))
    expected = cv2.perspectiveTransform(points[None], guess)[0]
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02
    result, converged, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, expected.copy(), None, None, (_WINDOW, _WINDOW), 3, stop, cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    moved = np.asarray(result, np.float32)
    old, new = _patches(before, points), unit(_patches(after, moved))
    slopes, old = _slopes(old), unit(old)
    found = converged.ravel().astype(bool) & (np.vecdot(old, new) > _MIN_CORRELATION) & _is_corner(slopes)
    # OpenCV takes a change of light for motion. One more step, on patches of equal contrast, undoes that.
    usable = slopes[found]
    moved[found] += np.linalg.solve(usable @ usable.mT, usable @ (old - new)[found, :, None])[..., 0].clip(-1, 1)
    found &= _inside(moved, after)
    looks = unit(new[:, ::4])
    missed = expected[~found & _inside(expected, after)]
    testable = int(found.sum() + (np.sum(_patches(after, missed).std(axis=1) > _MIN_CONTRAST) if len(missed) else 0))
    if found.sum() >= MIN_POINTS:
        homography, agree = cv2.findHomography(points[found], moved[found], cv2.RANSAC, _PARALLAX_PX, maxIters=100)
        if homography is not None and agree.sum() >= MIN_POINTS:
            return Flow(moved, found, looks, testable, int(agree.sum()), homography)
    # Too few for a homography. A point that has hardly left its expected place is still no accident.
    found &= np.linalg.norm(moved - expected, axis=1) < _PARALLAX_PX
    return Flow(moved, found, looks, testable, int(found.sum()), np.eye(3))


def exposed_like(grey: Pixels, other: Pixels) -> Pixels:
    """`grey` with the histogram of `other`."""
    own, wanted = (np.bincount(each[::4, ::4].ravel(), minlength=256) for each in (grey, other))
    levels = np.searchsorted(wanted.cumsum(), own.cumsum() - own / 2).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(grey, levels))


def rescaled(homography: Floats, scale: Floats) -> Floats:
    """The same homography between pictures that are `scale` (2,) times as wide and as high."""
    factors = np.append(scale, 1)
    return np.asarray(homography * factors[:, None] / factors)


def _patches(grey: Pixels, points: Floats) -> Floats:
    across, down = points[:, :1] + _PATCH[0], points[:, 1:] + _PATCH[1]
    patches = cv2.remap(grey, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    centred: Floats = patches - patches.mean(axis=1, keepdims=True)
    return centred


def _slopes(patches: Floats) -> Floats:
    """(N, 2, P): how patches of unit length change with a shift, less what a change of light would explain."""
    patches = unit(patches)
    down, across = np.gradient(patches.reshape(-1, _WINDOW, _WINDOW), axis=(1, 2))
    slopes = np.stack([across, down], axis=1).reshape(len(patches), 2, -1)
    slopes -= slopes.mean(axis=2, keepdims=True) + (slopes @ patches[..., None]) * patches[:, None]
    return slopes


def _is_corner(slopes: Floats) -> Bools:
    """A point on an edge would slide along it."""
    (xx, xy), (_, yy) = (slopes @ slopes.mT).transpose(1, 2, 0)
    return np.asarray(xx * yy - xy**2 > _MIN_ROUNDNESS * (xx + yy) ** 2 + 1e-9)


def _inside(points: Floats, grey: Pixels) -> Bools:
    return np.asarray(((points >= _MARGIN - 1) & (points <= np.array(grey.shape[::-1]) - _MARGIN)).all(axis=1))
