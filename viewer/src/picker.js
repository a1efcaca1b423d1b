import { Camera, Matrix4, Mesh, MeshBasicMaterial, WebGLRenderTarget } from "three";

const REACH_PX = 20;
const SIDE = 4 * REACH_PX + 1;

const numbered = (source) =>
  source.replace(
    "#include <dithering_fragment>",
    "gl_FragColor = vec4(vec3(ivec3(instance, instance >> 8, instance >> 16) & 255) / 255.0, 1.0);",
  );

/** Who is at a point of the canvas, found by drawing the few pixels around it with each body's index as its colour. */
export class Picker {
  #target = new WebGLRenderTarget(SIDE, SIDE);
  #pixels = new Uint32Array(SIDE * SIDE);

  constructor(renderer, crowd, size) {
    const mesh = new Mesh(crowd.skin.geometry, crowd.skin.dress(new MeshBasicMaterial(), numbered));
    Object.assign(this, { renderer, crowd, size, mesh: Object.assign(mesh, { frustumCulled: false }) });
  }

  /** The figure at a point, or else the one whose outline is nearest, within `REACH_PX`. */
  figureAt(point, camera) {
    const { renderer } = this;
    const { width, height } = this.size;
    const narrow = new Camera().copy(camera);
    const crop = new Matrix4()
      .makeScale(width / 2 / REACH_PX, height / 2 / REACH_PX, 1)
      .setPosition((width / 2 - point.x) / REACH_PX, (point.y - height / 2) / REACH_PX, 0);
    narrow.projectionMatrix.premultiply(crop);
    renderer.setRenderTarget(this.#target);
    renderer.render(this.mesh, narrow);
    renderer.readRenderTargetPixels(this.#target, 0, 0, SIDE, SIDE, new Uint8Array(this.#pixels.buffer));
    renderer.setRenderTarget(null);

    let [nearest, least] = [undefined, SIDE / 2];
    this.#pixels.forEach((pixel, i) => {
      const distance = pixel ? Math.hypot((i % SIDE) - (SIDE >> 1), Math.floor(i / SIDE) - (SIDE >> 1)) : Infinity;
      if (distance < least) [nearest, least] = [this.crowd.figures[pixel & 0xffffff], distance];
    });
    return nearest;
  }
}
