// Everyone's body, drawn in one call.
import {
  CircleGeometry,
  Color,
  Group,
  InstancedMesh,
  Matrix4,
  Mesh,
  MeshBasicMaterial,
  MeshDepthMaterial,
  MeshLambertMaterial,
} from "three";
import { Skeleton } from "./skeleton.js";
import { Skin } from "./skin.js";
import { readTable } from "./tables.js";

const ALONE = "#9aa1ad";
const DROPPED = "#39425a";
const PALE = new Color("#e6e9ee");
const DISC_RADIUS_HEIGHTS = 0.2;

// A faded body replaces what is behind it in the canvas, so only the picture under the canvas shows through.
const painted = (source) =>
  `uniform float cover, stripe;\n${source}`
    .replace(
      "#include <color_fragment>",
      "diffuseColor.rgb = mix(look.rgb, vec3(1.0), look.a * step(0.6, fract((gl_FragCoord.x - gl_FragCoord.y) / stripe)));",
    )
    .replace("#include <dithering_fragment>", "gl_FragColor *= cover;");

export function colourOf(person, { groups }) {
  return groups ? (person.groupColour ?? ALONE) : person.colour;
}

export class Crowd extends Group {
  /** In the order in which they are drawn. */
  figures = [];
  #uniforms = { cover: { value: 1 }, stripe: { value: 6 * Math.min(devicePixelRatio, 2) } };

  static async read({ body, most_at_once }) {
    const [joints, vertices, faces] = await Promise.all([body.joints, body.vertices, body.faces].map(readTable));
    return new Crowd(new Skeleton(body, joints), new Skin(vertices, faces, most_at_once), most_at_once);
  }

  constructor(skeleton, skin, capacity) {
    super();
    const bodies = new Mesh(skin.geometry, skin.dress(new MeshLambertMaterial(), painted, this.#uniforms));
    Object.assign(bodies, {
      castShadow: true,
      frustumCulled: false,
      customDepthMaterial: skin.dress(new MeshDepthMaterial()),
    });
    // From above a body is a speck, so it stands on a disc of its colour.
    const disc = new CircleGeometry(DISC_RADIUS_HEIGHTS, 24).rotateX(-Math.PI / 2);
    const tint = new MeshBasicMaterial({ transparent: true, opacity: 0.45, depthWrite: false });
    const discs = Object.assign(new InstancedMesh(disc, tint, capacity + 1), { frustumCulled: false });
    discs.setColorAt(0, PALE);
    Object.assign(this, { skeleton, skin, discs }).add(bodies, discs);
  }

  /** Pose a frame's figures, each of which gains its `box` and `top`. */
  pose(frame) {
    this.figures = [...frame.figures.values()];
    this.skin.geometry.instanceCount = this.discs.count = this.figures.length;
    this.figures.forEach((figure, i) => {
      const [posed, { shape, height }] = [this.skeleton.posed(figure), figure.person];
      Object.assign(figure, { box: posed.box, top: figure.pelvis.clone().setY(posed.box.max.y) });
      this.skin.setPose(i, shape, posed);
      this.discs.setMatrixAt(i, new Matrix4().makeScale(height, 1, height).setPosition(figure.position));
    });
    this.discs.instanceMatrix.needsUpdate = true;
  }

  paint(state) {
    const { view, selected, dropped, opacity } = state;
    this.figures.forEach(({ person, guessed }, i) => {
      const colour = new Color(dropped.includes(person) ? DROPPED : colourOf(person, state));
      if (selected.length && !selected.includes(person)) colour.lerp(PALE, 0.38);
      this.skin.setLook(i, colour, guessed);
      this.discs.setColorAt(i, colour);
    });
    this.discs.instanceColor.needsUpdate = true;
    this.discs.visible = view === "top";
    this.#uniforms.cover.value = view === "photo" ? opacity : 1;
  }
}
