// All but the people: lights, the ground, the photo's camera and the photo.
import {
  Box3,
  BufferAttribute,
  DirectionalLight,
  Group,
  HemisphereLight,
  Matrix4,
  Mesh,
  MeshBasicMaterial,
  PlaneGeometry,
  SRGBColorSpace,
  ShadowMaterial,
  Sphere,
  TextureLoader,
  Vector3,
} from "three";
import { makeGrid } from "./grid.js";
import { Lines, loop } from "./lines.js";

const GRID_INK = [0.33, 0.38, 0.48, 0.4];
const GRID_INK_ON_PHOTO = [1, 1, 1, 0.55];
const MOST_TICKS = 8;
const WIDEST_VIEW = new Box3(new Vector3(-3.7, -3.7, -2), new Vector3(3.7, 3.7, 0));

export class Stage extends Group {
  constructor({ camera, photo, has_ground }, corners, onLoad) {
    super();
    this.eye = new Group();
    this.eye.applyMatrix4(new Matrix4().fromArray(camera.matrix));
    this.crowdBox = new Box3().setFromPoints(
      corners.length ? corners : [new Vector3(-2, 0, -2), new Vector3(2, 2, -6)],
    );
    const crowd = this.crowdBox.getBoundingSphere(new Sphere());
    const range = crowd.center.distanceTo(this.eye.position);
    /** The distance from the photo's camera within which everyone is. */
    this.reach = range + crowd.radius;

    this.addPhoto(camera.rays, photo, Math.max(0.06 * this.reach, 0.3), onLoad);
    this.addGround(crowd, has_ground);
    this.addLights(crowd);

    /** The points that a view should hold. A far camera is left out, or the people would be specks. */
    this.subject = corners.length ? corners : [this.crowdBox.min, this.crowdBox.max];
    if (range < 2 * crowd.radius) this.subject = [...this.subject, ...this.frameCorners];
  }

  // The photo is stretched over its own rays, which undoes the lens's distortion.
  addPhoto(rays, photo, depth, onLoad) {
    const side = Math.sqrt(rays.length / 3);
    const geometry = new PlaneGeometry(1, 1, side - 1, side - 1);
    geometry.setAttribute("position", new BufferAttribute(new Float32Array(rays), 3)).computeBoundingBox();
    /** The photo's extent one metre ahead of its camera, without the rim of a fisheye, which would dwarf the rest. */
    this.photoBox = geometry.boundingBox.clone().intersect(WIDEST_VIEW);
    const look = photo ? { map: new TextureLoader().load(photo, onLoad) } : { color: "#8d95a3" };
    if (photo) Object.assign(look.map, { colorSpace: SRGBColorSpace, anisotropy: 4 });
    this.backdrop = new Mesh(geometry, new MeshBasicMaterial({ ...look, depthWrite: false }));
    this.backdrop.renderOrder = -1;

    const print = new Mesh(geometry, new MeshBasicMaterial(look));
    print.visible = Boolean(photo);
    const corner = (i) => new Vector3().fromArray(rays, 3 * i);
    const corners = [0, side - 1, side * side - 1, side * (side - 1)].map(corner);
    const edges = [...loop(corners), ...corners.map((point) => [new Vector3(), point])];
    this.frame = new Group().add(print, new Lines({ color: "#39425a", linewidth: 1.5 }).draw(edges));
    this.frame.scale.setScalar(depth / Math.max(corners[0].length(), 1));
    this.add(this.eye.add(this.backdrop, this.frame));
    this.frameCorners = [new Vector3(), ...corners].map((point) => this.frame.localToWorld(point.clone()));
  }

  addGround({ center }, hasGround) {
    const radius = 1.5 * this.reach + 4;
    this.floor = makeGrid(center.x, -center.z, radius).rotateX(-Math.PI / 2);
    this.wall = makeGrid(-center.z, 0, radius).rotateY(Math.PI / 2);
    this.wall.position.x = this.crowdBox.min.x - 1;
    const shade = new ShadowMaterial({ color: "#1d2740", opacity: 0.2, depthWrite: false });
    this.shadows = new Mesh(new PlaneGeometry(2 * radius, 2 * radius).rotateX(-Math.PI / 2), shade);
    this.shadows.position.set(center.x, 0, center.z);
    this.shadows.receiveShadow = true;
    this.horizon = new Lines({ color: "#39425a", linewidth: 1.5 });
    this.horizon.draw([[new Vector3(0, 0, center.z - radius), new Vector3(0, 0, center.z + radius)]]);
    this.hasGround = hasGround;
    this.add(this.floor, this.wall, this.shadows, this.horizon);
  }

  addLights({ center, radius }) {
    const sun = new DirectionalLight("#fff6ea", 1.1);
    const half = radius + 1;
    sun.position
      .set(-0.35, 1, 0.45)
      .setLength(2 * half)
      .add(center);
    sun.target.position.copy(center);
    sun.castShadow = true;
    sun.shadow.radius = 3;
    sun.shadow.mapSize.setScalar(radius > 15 ? 4096 : 2048);
    Object.assign(sun.shadow.camera, {
      left: -half,
      right: half,
      top: half,
      bottom: -half,
      far: 4 * half + this.reach,
    });
    this.lamp = new DirectionalLight("#ffffff", 1.3);
    this.add(sun, sun.target, this.lamp, new HemisphereLight("#ffffff", "#7d8498", 1.15));
  }

  lightFrom(camera) {
    this.lamp.position.set(-0.5, 0.4, 1).applyQuaternion(camera.quaternion);
  }

  show({ view, grid }) {
    const onPhoto = view === "photo";
    this.backdrop.visible = onPhoto;
    this.frame.visible = !onPhoto;
    this.shadows.visible = this.hasGround && !onPhoto;
    this.horizon.visible = this.hasGround && view === "side";
    this.floor.visible = grid && view !== "side";
    this.wall.visible = grid && view === "side";
    for (const { material } of [this.floor, this.wall])
      material.uniforms.ink.value = onPhoto ? GRID_INK_ON_PHOTO : GRID_INK;
  }

  /** Round distances ahead of the camera, beside the crowd. */
  labels({ view, grid }) {
    if (!grid || view === "photo") return [];
    const { min, max } = this.crowdBox;
    const [near, far] = [Math.max(-max.z - 1, 0), -min.z + 1];
    const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((step) => (far - near) / step <= MOST_TICKS) ?? far;
    const ticks = Array.from({ length: MOST_TICKS + 1 }, (_, i) => step * (Math.ceil(near / step) + i));
    const label = (ahead) => ({
      at: new Vector3(Math.ceil(max.x + 0.4 * step), 0, -ahead),
      kind: "tick",
      text: `${ahead} m`,
    });
    return ticks.filter((ahead) => ahead <= far).map(label);
  }
}
