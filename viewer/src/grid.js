import { Mesh, PlaneGeometry, ShaderMaterial, Vector2 } from "three";

const vertexShader = `
  uniform vec2 centre;
  uniform float radius;
  varying vec2 metres;
  void main() {
    metres = radius * position.xy + centre;
    gl_Position = projectionMatrix * modelViewMatrix * vec4(metres, 0.0, 1.0);
  }`;

// Each spacing fades out before its lines crowd together on the screen.
const fragmentShader = `
  uniform vec2 centre;
  uniform float radius;
  uniform vec4 ink;
  varying vec2 metres;
  float lines(float spacing) {
    vec2 cells = metres / spacing, perPixel = fwidth(cells);
    vec2 cover = 1.0 - min(abs(fract(cells - 0.5) - 0.5) / perPixel, 1.0);
    cover *= 1.0 - smoothstep(0.04, 0.22, perPixel);
    return max(cover.x, cover.y);
  }
  void main() {
    float fade = 1.0 - smoothstep(0.4, 1.0, distance(metres, centre) / radius);
    gl_FragColor = vec4(ink.rgb, ink.a * fade * max(0.5 * lines(1.0), lines(5.0)));
  }`;

/** Lines every metre, and stronger every five, on the plane z = 0. */
export class Grid extends Mesh {
  constructor() {
    const uniforms = { centre: { value: new Vector2() }, radius: { value: 1 }, ink: { value: [] } };
    const material = new ShaderMaterial({
      vertexShader,
      fragmentShader,
      uniforms,
      transparent: true,
      depthWrite: false,
    });
    super(new PlaneGeometry(2, 2, 16, 16), material);
    this.frustumCulled = false;
  }

  /** Draw them within `radius` of (x, y). */
  cover(x, y, radius, ink) {
    const { uniforms } = this.material;
    uniforms.centre.value.set(x, y);
    uniforms.radius.value = radius;
    uniforms.ink.value = ink;
  }
}
