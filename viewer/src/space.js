// Between the scene and the canvas, whose pixels count from its top left corner.
import { Plane, Ray, Vector2, Vector3 } from "three";

export const GROUND = new Plane(new Vector3(0, 1, 0), 0);

export function cornersOf({ min, max }) {
  return [min.x, max.x].flatMap((x) => [min.y, max.y].flatMap((y) => [min.z, max.z].map((z) => new Vector3(x, y, z))));
}

/** Undefined for a point behind the camera. */
export function toCanvas(point, camera, size) {
  const { x, y, z } = point.clone().project(camera);
  return Math.abs(z) <= 1 ? new Vector2(((1 + x) * size.x) / 2, ((1 - y) * size.y) / 2) : undefined;
}

export function rayThrough({ x, y }, camera, size) {
  const [near, far] = [-1, 0].map((z) => new Vector3((2 * x) / size.x - 1, 1 - (2 * y) / size.y, z).unproject(camera));
  return new Ray(near, far.sub(near).normalize());
}

/** Where a point is on the plane one metre ahead of a frame's camera, in that camera's axes. */
export function onPicture(point, frame) {
  const seen = point.clone().applyMatrix4(frame.sceneFromCamera.clone().invert());
  return seen.divideScalar(Math.max(-seen.z, 1e-3)).setZ(-1);
}

export function pictureCorners({ picture }) {
  const { left, right, top, bottom } = picture.edges;
  return [
    new Vector3(left, top, -1),
    new Vector3(right, top, -1),
    new Vector3(right, bottom, -1),
    new Vector3(left, bottom, -1),
  ];
}
