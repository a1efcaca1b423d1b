// A view looks at its `target`, where `span` metres fill the canvas's shorter side. Offsets are in pixels, with y down.
import { Box3, Euler, MathUtils, OrthographicCamera, PerspectiveCamera, Quaternion, Vector2, Vector3 } from "three";
import { cornersOf, onPicture, pictureCorners } from "./space.js";

const { clamp } = MathUtils;
const DISTANCE_SPANS = 1.6;
const TURN_RADIANS_PER_SIDE = Math.PI;
const LEAST_PITCH = 0.02;
const SURROUNDINGS_HEIGHTS = 0.7;

export function makeViews(size, stage) {
  return {
    orbit: new OrbitView(size, stage, new Euler(-0.36, 0.35, 0, "YXZ")),
    photo: new PhotoView(size, stage, new Euler()),
    top: new FlatView(size, stage, new Euler(-Math.PI / 2, 0, 0)),
    side: new FlatView(size, stage, new Euler(0, Math.PI / 2, 0)),
  };
}

/** A parallel view that pans and zooms. */
class FlatView {
  target = new Vector3();
  margin = 1.2;
  /** The points that it was fitted to, until the user moves it. */
  fitted;

  constructor(size, stage, home) {
    Object.assign(this, { size, stage, home, angles: home.clone() });
  }

  get turn() {
    return new Quaternion().setFromEuler(this.angles);
  }

  /** The canvas's width and height, in its shorter sides. */
  get sides() {
    return this.size.clone().divideScalar(Math.min(this.size.x, this.size.y));
  }

  subject() {
    return this.stage.subject();
  }

  /** A point of the scene, in the space that the view moves in. */
  own(point) {
    return point.clone();
  }

  spanLimits(bounds) {
    return [1, 2.5 * bounds.min.distanceTo(bounds.max)];
  }

  reset() {
    this.angles.copy(this.home);
    this.fit(this.subject());
  }

  goTo(figures) {
    const around = ({ box, person }) => cornersOf(box.clone().expandByScalar(SURROUNDINGS_HEIGHTS * person.height));
    this.fit(figures.flatMap(around).map((point) => this.own(point)));
  }

  /** Keep up with something in the scene that has moved, between two results of `own`. */
  shift(from, to) {
    const move = to.clone().sub(from);
    for (const point of [this.target, ...(this.fitted ?? [])]) point.add(move);
  }

  resized() {
    if (this.fitted) this.fit(this.fitted);
  }

  fit(points) {
    const [turn, back] = [this.turn, this.turn.invert()];
    this.fitInOwnAxes(points.map((point) => point.clone().applyQuaternion(back)));
    this.target.applyQuaternion(turn);
    this.fitted = points;
  }

  fitInOwnAxes(points) {
    const box = new Box3().setFromPoints(points);
    const { x, y } = new Vector2().copy(box.getSize(new Vector3())).divide(this.sides);
    this.span = this.margin * Math.max(x, y);
    box.getCenter(this.target);
  }

  /** An offset on the canvas, as metres at the target. */
  across({ x, y }) {
    return new Vector3(x, -y, 0)
      .multiplyScalar(this.span / Math.min(this.size.x, this.size.y))
      .applyQuaternion(this.turn);
  }

  drag(offset) {
    this.pan(offset);
  }

  pan(offset) {
    const bounds = new Box3().setFromPoints(this.subject());
    const slack = Math.max(0.2 * this.span, bounds.distanceToPoint(this.target));
    this.target.sub(this.across(offset));
    this.confine(bounds, slack);
  }

  /** What is at `offset` from the canvas's middle stays there. */
  zoom(factor, offset) {
    const bounds = new Box3().setFromPoints(this.subject());
    const [least, most] = this.spanLimits(bounds);
    const span = clamp(this.span / factor, Math.min(least, this.span), Math.max(most, this.span));
    this.target.addScaledVector(this.across(offset), 1 - span / this.span);
    this.span = span;
    this.confine(bounds, 0.5 * span * this.sides.length());
  }

  confine(bounds, slack) {
    const nearest = bounds.clampPoint(this.target, new Vector3());
    this.target.sub(nearest).clampLength(0, slack).add(nearest);
    this.fitted = undefined;
  }

  camera() {
    const { x, y } = this.sides.multiplyScalar(this.span / 2);
    const distance = 4 * this.stage.reach + this.span;
    return this.standBack(new OrthographicCamera(-x, x, y, -y, 0, 2 * distance), distance);
  }

  standBack(camera, distance) {
    camera.quaternion.copy(this.turn);
    camera.position.copy(this.target);
    camera.translateZ(distance).updateMatrixWorld();
    return camera;
  }
}

class OrbitView extends FlatView {
  /** The nearest place from which all points are in view. */
  fitInOwnAxes(points) {
    const along = (axis) => {
      const slope = this.sides[axis] / (2 * DISTANCE_SPANS * this.margin);
      const furthest = (sign) => points.reduce((most, p) => Math.max(most, sign * p[axis] + slope * p.z), -Infinity);
      return [(furthest(1) - furthest(-1)) / 2, (furthest(1) + furthest(-1)) / 2 / slope];
    };
    const [[x, depthForX], [y, depthForY]] = [along("x"), along("y")];
    const { z } = new Box3().setFromPoints(points).getCenter(new Vector3());
    this.target.set(x, y, z);
    this.span = (Math.max(depthForX, depthForY) - z) / DISTANCE_SPANS;
  }

  drag(offset) {
    const radians = TURN_RADIANS_PER_SIDE / Math.min(this.size.x, this.size.y);
    this.angles.y -= radians * offset.x;
    this.angles.x = clamp(this.angles.x - radians * offset.y, -Math.PI / 2, -LEAST_PITCH);
    this.fitted = undefined;
  }

  /** Zooming covers a share of the way to the target, so the target first goes to the depth of what is zoomed to. */
  zoom(factor, offset, towards) {
    if (towards) {
      const ahead = new Vector3(0, 0, -1).applyQuaternion(this.turn);
      const further = Math.max(towards.clone().sub(this.target).dot(ahead), -0.9 * DISTANCE_SPANS * this.span);
      this.target.addScaledVector(ahead, further);
      this.span += further / DISTANCE_SPANS;
    }
    super.zoom(factor, offset);
  }

  camera() {
    const [{ x, y }, distance] = [this.sides, DISTANCE_SPANS * this.span];
    const fov = 2 * MathUtils.radToDeg(Math.atan(y / 2 / DISTANCE_SPANS));
    return this.standBack(new PerspectiveCamera(fov, x / y, distance / 50, distance + 50 * this.stage.reach), distance);
  }
}

/** The picture's own camera. Panning and zooming move a window over the picture, so the bodies stay on it. */
class PhotoView extends FlatView {
  margin = 1;

  subject() {
    return pictureCorners(this.stage.frame.shot);
  }

  own(point) {
    return onPicture(point, this.stage.frame);
  }

  spanLimits(bounds) {
    const { x, y } = new Vector2().copy(bounds.getSize(new Vector3())).divide(this.sides);
    return [Math.max(x, y) / 100, Math.max(x, y)];
  }

  fit(points) {
    super.fit(points);
    const bounds = new Box3().setFromPoints(this.subject());
    this.span = clamp(this.span, ...this.spanLimits(bounds));
    this.confine(bounds);
    this.fitted = points;
  }

  confine(bounds) {
    this.target.copy(this.#onPicture(bounds));
    this.fitted = undefined;
  }

  /** The target nearest to its own from which the window does not leave the picture. */
  #onPicture(bounds) {
    const centre = bounds.getCenter(new Vector3());
    const half = new Vector3(...this.sides.multiplyScalar(this.span / 2), 0);
    const room = bounds.max.clone().sub(centre).sub(half).max(new Vector3());
    return this.target.clone().clamp(centre.clone().sub(room), centre.add(room));
  }

  camera() {
    const camera = new PerspectiveCamera();
    camera.applyMatrix4(this.stage.frame.sceneFromCamera);
    camera.updateMatrixWorld();
    const [middle, half] = [
      this.#onPicture(new Box3().setFromPoints(this.subject())),
      this.sides.multiplyScalar(this.span / 2),
    ];
    const near = Math.min(this.stage.reach / 200, 0.5);
    const edges = [middle.x - half.x, middle.x + half.x, middle.y + half.y, middle.y - half.y].map(
      (edge) => edge * near,
    );
    camera.projectionMatrix.makePerspective(...edges, near, 50 * this.stage.reach);
    camera.projectionMatrixInverse.copy(camera.projectionMatrix).invert();
    return camera;
  }
}
