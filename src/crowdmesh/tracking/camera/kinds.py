"""Whether the camera moves at all; and if so, whether turning alone explains it, and through what lens."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.tracking.camera.features import Features
from crowdmesh.tracking.camera.matches import (
    INDEPENDENT_FEATURES,
    MIN_MATCHES,
    NOISE_PX,
    USELESS_LOG_STD,
    Matches,
    aligning,
    grey_pixel,
    inlier_weights,
    pixel_angles,
    quantile,
    spaced,
)

_MOVED_PX, _MOVED_UNEVENLY = 1.0, 0.15
_MAJORITY, _USUAL_SHARE = 1.5, 0.25
_LONG_LIFE = 5.0
_OVERLAY_PX, _OVERLAY_RATIO = 0.5, 10
_MOVE_SPANS, _FIT_SPANS = np.array([0.1, 0.3, 1.0, 3.0, 15.0]), np.array([0.3, 1.0, 3.0])
_HOST_SECONDS = 0.5
_PARALLAX_PX, _PARALLAX_OF_FLOW, _PARALLAX_SHARE, _PARALLAX_HOSTS = 2.0, 0.02, 0.7, 4
_ZOOM_LEAVES = 0.25
_BEND_STD = 0.05  # Of distortion that the lens lacks, as a share of the way to the corner.
_FOCAL_FLOOR = 0.02


@dataclass(frozen=True)
class TurnFit:
    parallax: bool
    zoomed: bool
    log_focal: float
    log_focal_std: float


def moves(features: Features, times: Floats, camera: Camera) -> bool:
    """Whether, between some two frames, clearly more features move as one than stay.

    They must be about as many and as long-lived as is usual in the shot, so that a passing bus does not count.
    """
    if len(np.unique(features.frames)) < 2:
        return False
    seconds = times[features.frames]
    born, died = np.full(features.ids.max() + 1, np.inf), np.full(features.ids.max() + 1, -np.inf)
    np.minimum.at(born, features.ids, seconds)
    np.maximum.at(died, features.ids, seconds)
    lives = (died - born)[features.ids].clip(max=_LONG_LIFE)
    matches = _pairs(features, times, _MOVE_SPANS)
    present = matches.hosts >= 0
    usual_count, usual_life = np.median(present.sum(axis=1)), np.median(lives[matches.hosts[present]])
    pixels = features.pixels / grey_pixel(camera)
    shifts = np.linalg.norm(pixels[matches.targets] - pixels[matches.hosts][:, None], axis=-1)
    moved = matches.found & (shifts > _MOVED_PX)
    needed = (_MAJORITY * (matches.found & ~moved).sum(axis=-1)).clip(max(MIN_MATCHES, _USUAL_SHARE * usual_count))
    for host, span in np.argwhere(moved.sum(axis=-1) >= needed):
        chosen = moved[host, span]
        before, after = matches.hosts[host, chosen], matches.targets[host, span, chosen]
        tolerance = NOISE_PX + _MOVED_UNEVENLY * float(np.median(shifts[host, span, chosen]))
        _, agree = cv2.findHomography(pixels[before], pixels[after], cv2.RANSAC, tolerance, maxIters=200)
        if np.sum(lives[before[np.flatnonzero(agree)]] >= _USUAL_SHARE * usual_life) >= needed[host, span]:
            return True
    return False


def without_overlays(features: Features, camera: Camera) -> Features:
    """Less the captions and logos: features that stay put while the rest go by."""
    frames = np.unique(features.frames)
    matches = Matches.of(features, frames[:-1], frames[1:, None])
    found = matches.found[:, 0]
    steps = np.linalg.norm(features.pixels[matches.targets[:, 0]] - features.pixels[matches.hosts], axis=-1)
    usual = np.broadcast_to(quantile(steps, found, 0.5)[:, None], steps.shape)
    own, others = (
        np.bincount(features.ids[matches.hosts[found]], each[found], features.ids.max() + 1) for each in (steps, usual)
    )
    return features[(others < _OVERLAY_RATIO * own.clip(_OVERLAY_PX * grey_pixel(camera)))[features.ids]]


def fit_turns(features: Features, times: Floats, camera: Camera) -> TurnFit:
    """Explain pairs of frames by a rotation each, with one focal length and one radial bend."""
    matches = _pairs(features, times, _FIT_SPANS)
    host, span = np.nonzero(matches.found.sum(axis=-1) >= MIN_MATCHES)
    if not len(host):
        return TurnFit(False, False, float(np.log(camera.fx)), np.inf)
    found, pixel = matches.found[host, span], grey_pixel(camera)
    pairs = features.pixels[np.array([matches.hosts[host], matches.targets[host, span]])].astype(float)
    offsets = pairs - (camera.cx, camera.cy)
    radii = 4 * dot(offsets, offsets)[..., None] / (camera.width**2 + camera.height**2)
    # The lens's own distortion is undone once. Near the right focal length it hardly changes.
    undistorted = camera.rays(pairs)[..., :2]

    def misses(lens: Floats, weights: Floats) -> Floats:
        gain = np.exp(lens[1] * radii - lens[0])
        source, target = unit(np.concatenate([undistorted * gain, np.ones_like(gain)], axis=-1))
        angles = source @ aligning(source, target, weights).mT - target
        return np.asarray(angles * camera.fx / pixel / gain[1] / pixel_angles(target[..., 2:]))

    lens, weights = np.zeros(2), found.astype(float)
    prior = np.diag(1 / np.array([max(camera.focal_log_std, 1e-3), _BEND_STD]) ** 2)
    for _ in range(6):
        weights = inlier_weights(np.linalg.norm(misses(lens, weights), axis=-1), found, NOISE_PX)
        residuals = misses(lens, weights)
        errors = np.linalg.norm(residuals, axis=-1)
        slopes = np.array([misses(lens + 1e-4 * axis, weights) - residuals for axis in np.eye(2)]) / 1e-4
        precision = weights / quantile(errors, found, 0.5).clip(NOISE_PX)[:, None] ** 2
        weighted = (slopes * (precision * INDEPENDENT_FEATURES / weights.sum())[..., None]).reshape(2, -1)
        information = weighted @ slopes.reshape(2, -1).T
        evidence = information @ lens - weighted @ residuals.ravel()
        lens += (np.linalg.solve(information + prior, evidence) - lens).clip(-0.5, 0.5)

    flow = quantile(np.linalg.norm(pairs[1] - pairs[0], axis=-1), found, 0.5) / pixel
    unexplained = quantile(errors, found, _PARALLAX_SHARE) > _PARALLAX_PX + _PARALLAX_OF_FLOW * flow
    zooms = _zooms(residuals[..., :2], offsets[1] / pixel, weights)
    parallax = len(np.unique(host[unexplained & ~zooms])) >= min(_PARALLAX_HOSTS, len(matches.hosts) / 2)
    covariance = np.linalg.inv(information + np.diag([1e-6, prior[1, 1]]))
    std = float(np.hypot(np.sqrt(covariance[0, 0]), _FOCAL_FLOOR))
    fit = TurnFit(parallax, not parallax and bool(np.any(zooms & unexplained)), float(np.log(camera.fx)), np.inf)
    if fit.parallax or fit.zoomed or not camera.focal_log_std or std > USELESS_LOG_STD:
        return fit
    return replace(fit, log_focal=fit.log_focal + float(covariance[0] @ evidence), log_focal_std=std)


def _pairs(features: Features, times: Floats, spans: Floats) -> Matches:
    frames = np.unique(features.frames)
    hosts = spaced(frames, times, _HOST_SECONDS)[:-1]
    later = np.searchsorted(times[frames], times[hosts, None] + spans).clip(max=len(frames) - 1)
    return Matches.of(features, hosts, frames[later])


def _zooms(misses: Floats, offsets: Floats, weights: Floats) -> Bools:
    """Which pairs differ by one magnification at nearly every feature. Travel magnifies the near ones more."""
    shares = (weights / weights.sum(axis=1, keepdims=True))[..., None]
    misses, offsets = (each - np.sum(shares * each, axis=1, keepdims=True) for each in (misses, offsets))
    growth = np.sum(shares * misses * offsets, axis=(1, 2)) / np.sum(shares * offsets**2, axis=(1, 2))
    before, after = (
        quantile(np.linalg.norm(each, axis=-1), weights > 0, 0.85)
        for each in (misses, misses - growth[:, None, None] * offsets)
    )
    return np.asarray(after < _ZOOM_LEAVES * before)
