// All but the people: lights, the ground and the picture's camera.
import {
  Box3,
  BufferGeometry,
  DirectionalLight,
  DoubleSide,
  Group,
  HemisphereLight,
  Mesh,
  MeshBasicMaterial,
  NoBlending,
  PlaneGeometry,
  ShadowMaterial,
  Sphere,
  Vector3,
} from "three";
import { Grid } from "./grid.js";
import { Lines, loop } from "./lines.js";
import { cornersOf, pictureCorners } from "./space.js";

const INK = "#39425a";
const GRID_INK = [0.33, 0.38, 0.48, 0.4];
const GRID_INK_ON_PHOTO = [1, 1, 1, 0.55];
const EMPTY = new Box3(new Vector3(-2, 0, -6), new Vector3(2, 0, -2));
const [BODY_LOW, BODY_HIGH] = [new Vector3(-0.5, 0, -0.5), new Vector3(0.5, 2, 0.5)];

export class Stage extends Group {
  floor = new Grid().rotateX(-Math.PI / 2);
  wall = new Grid().rotateY(Math.PI / 2);
  horizon = new Lines({ color: INK, linewidth: 1.5 }).draw([[new Vector3(0, 0, -1), new Vector3(0, 0, 1)]]);
  shadows = new Mesh(
    new PlaneGeometry(2, 2).rotateX(-Math.PI / 2),
    new ShadowMaterial({ color: "#1d2740", opacity: 0.2, depthWrite: false }),
  );
  sun = new DirectionalLight("#fff6ea", 1.1);
  lamp = new DirectionalLight("#ffffff", 1.3);
  /** The picture's camera. Its base is a hole in the canvas, through which the picture shows. */
  pyramid = new Group();
  edges = new Lines({ color: INK, linewidth: 1.5 });
  base = new Mesh(undefined, new MeshBasicMaterial({ color: 0, opacity: 0, blending: NoBlending, side: DoubleSide }));

  constructor(isVideo) {
    super();
    this.isVideo = isVideo;
    this.shadows.receiveShadow = this.sun.castShadow = true;
    this.sun.shadow.radius = 3;
    this.sun.shadow.mapSize.setScalar(2048);
    this.add(this.floor, this.wall, this.horizon, this.shadows, this.pyramid.add(this.edges, this.base));
    this.add(this.sun, this.sun.target, this.lamp, new HemisphereLight("#ffffff", "#7d8498", 1.15));
  }

  /** Follow a frame's camera. `box` then holds the shot's people, and `reach` is how far from the camera they are. */
  setFrame(frame) {
    if (frame.shot !== this.frame?.shot) this.#shapePyramid(pictureCorners(frame.shot));
    this.frame = frame;
    this.box = (frame.shot.extent.isEmpty() ? EMPTY : frame.shot.extent).clone().translate(frame.eye.clone().setY(0));
    this.box.min.add(BODY_LOW).min(this.box.min.clone().setY(0));
    this.box.max.add(BODY_HIGH);
    const { center, radius } = (this.sphere = this.box.getBoundingSphere(new Sphere()));
    this.reach = center.distanceTo(frame.eye) + radius;

    frame.sceneFromCamera.decompose(this.pyramid.position, this.pyramid.quaternion, this.pyramid.scale);
    this.pyramid.scale.setScalar(Math.max(0.06 * this.reach, 0.3) / pictureCorners(frame.shot)[0].length());
    this.pyramid.updateMatrixWorld();

    const half = 1.1 * radius + 1;
    this.sun.position
      .set(-0.35, 1, 0.45)
      .setLength(2 * half)
      .add(center);
    this.sun.target.position.copy(center);
    const edges = { left: -half, right: half, top: half, bottom: -half, far: 4 * half + this.reach };
    Object.assign(this.sun.shadow.camera, edges).updateProjectionMatrix();
  }

  #shapePyramid(corners) {
    this.edges.draw([...loop(corners), ...corners.map((corner) => [new Vector3(), corner])]);
    this.base.geometry.dispose();
    this.base.geometry = new BufferGeometry().setFromPoints(corners).setIndex([0, 1, 2, 0, 2, 3]);
  }

  /** The points that a view should hold. A far camera is left out, or the people would be specks. */
  subject() {
    const { figures, shot } = this.frame;
    const points = [...figures.values()].flatMap(({ box }) => cornersOf(box));
    if (this.isVideo || !points.length) points.push(...cornersOf(this.box));
    if (this.reach > 3 * this.sphere.radius) return points;
    return [...points, ...[new Vector3(), ...pictureCorners(shot)].map((point) => this.pyramid.localToWorld(point))];
  }

  lightFrom(camera) {
    this.lamp.position.set(-0.5, 0.4, 1).applyQuaternion(camera.quaternion);
  }

  show({ view, grid }) {
    const [onPhoto, { has_ground }, { center }] = [view === "photo", this.frame.shot, this.sphere];
    const [radius, ink] = [1.5 * this.reach + 4, onPhoto ? GRID_INK_ON_PHOTO : GRID_INK];
    this.floor.cover(center.x, -center.z, radius, ink);
    this.wall.cover(-center.z, 0, radius, ink);
    this.wall.position.x = this.box.min.x - 1;
    for (const part of [this.shadows, this.horizon]) {
      part.position.set(center.x, 0, center.z);
      part.scale.setScalar(radius);
    }
    this.pyramid.visible = !onPhoto;
    this.shadows.visible = has_ground && !onPhoto;
    this.horizon.visible = has_ground && view === "side";
    this.floor.visible = grid && view !== "side";
    this.wall.visible = grid && view === "side";
  }
}
