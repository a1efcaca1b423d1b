// The photo, or the footage's frame. It lies under the 3D canvas, because WebGL may not read a video from a file.
import { MathUtils, Matrix4, Vector2 } from "three";
import { readTable } from "./tables.js";

export class Picture {
  constructor(canvas) {
    this.canvas = canvas;
  }

  /** Show an image or a video's present frame, or nothing. */
  draw(source) {
    const { canvas } = this;
    const [width, height] = source
      ? [source.videoWidth ?? source.width, source.videoHeight ?? source.height]
      : [64, 64];
    if (!source || canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    if (source) canvas.getContext("2d").drawImage(source, 0, 0);
  }

  /** Lay it where `camera` sees the shot's `edges`, on the plane z = -1 of the frame `sceneFromPlane`. */
  place({ left, right, top, bottom }, sceneFromPlane, camera, size) {
    const { width, height } = this.canvas;
    const planeFromPixels = new Matrix4()
      .makeScale((right - left) / width, (bottom - top) / height, 0)
      .setPosition(left, top, -1);
    const { elements } = new Matrix4()
      .makeScale(size.x / 2, -size.y / 2, 0)
      .setPosition(size.x / 2, size.y / 2, 0)
      .multiply(camera.projectionMatrix)
      .multiply(camera.matrixWorldInverse)
      .multiply(sceneFromPlane)
      .multiply(planeFromPixels);
    const matrix = elements.map((value, i) => (i === 10 ? 1 : value / Math.abs(elements[15])));
    this.canvas.style.transform = `matrix3d(${matrix})`;
  }
}

/** The pixel of the source, with its lens's distortion, at a point of the picture's plane. Off the picture, the nearest. */
export async function sourcePixel({ edges, grid, size }, { x, y }) {
  const { pixels } = await readTable(grid);
  const side = Math.sqrt(grid.rows);
  const cell = (share) => {
    const at = MathUtils.clamp(share, 0, 1) * (side - 1);
    return [Math.min(Math.floor(at), side - 2), at - Math.min(Math.floor(at), side - 2)];
  };
  const [column, across] = cell(MathUtils.inverseLerp(edges.left, edges.right, x));
  const [row, down] = cell(MathUtils.inverseLerp(edges.top, edges.bottom, y));
  const corner = (i, j) => new Vector2().fromArray(pixels, 2 * ((row + i) * side + column + j));
  const [upper, lower] = [0, 1].map((i) => corner(i, 0).lerp(corner(i, 1), across));
  return upper.lerp(lower, down).clamp(new Vector2(), new Vector2(...size));
}
