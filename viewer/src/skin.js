// Shaping and skinning on the GPU. Each instance of the mesh reads its person from a texture.
import { BufferAttribute, DataTexture, FloatType, InstancedBufferGeometry, Matrix4, RGBAFormat, Vector3 } from "three";

const JOINTS = 24;
const SHAPE_SIZE = 8;
// A person's texels: three rows of a matrix for each joint, then the shape, then the colour and whether it is striped.
const [SHAPE, LOOK, TEXELS] = [3 * JOINTS, 3 * JOINTS + 2, 3 * JOINTS + 3];
const PEOPLE_PER_ROW = 16;

const declarations = `
  uniform highp sampler2D people;
  attribute vec4 bones, weights, shapeX0, shapeX1, shapeY0, shapeY1, shapeZ0, shapeZ1;
  flat varying vec4 look;
  flat varying int instance;
  vec4 texel(int at) {
    return texelFetch(people, ivec2(gl_InstanceID % ${PEOPLE_PER_ROW} * ${TEXELS} + at, gl_InstanceID / ${PEOPLE_PER_ROW}), 0);
  }
  mat3x4 bone(int i) {
    int at = 3 * int(bones[i]);
    return weights[i] * mat3x4(texel(at), texel(at + 1), texel(at + 2));
  }
  void main() {
    mat3x4 skin = (bone(0) + bone(1) + bone(2) + bone(3)) / dot(weights, vec4(1.0));
    vec3 shaped = position
      + texel(${SHAPE}) * mat3x4(shapeX0, shapeY0, shapeZ0) + texel(${SHAPE + 1}) * mat3x4(shapeX1, shapeY1, shapeZ1);
    look = texel(${LOOK});
    instance = gl_InstanceID;`;

export class Skin {
  geometry = new InstancedBufferGeometry();

  constructor({ template, shapedirs, bones, weights }, faces, capacity) {
    const add = (name, values, size) =>
      this.geometry.setAttribute(name, new BufferAttribute(Float32Array.from(values), size));
    add("position", template, 3);
    add("bones", bones, 4);
    add("weights", weights, 4);
    ["X0", "X1", "Y0", "Y1", "Z0", "Z1"].forEach((name, part) => {
      add(
        `shape${name}`,
        shapedirs.filter((_, i) => (i % (3 * SHAPE_SIZE)) >> 2 === part),
        4,
      );
    });
    this.geometry.setIndex([...faces.corners]).computeVertexNormals();
    const [width, height] = [PEOPLE_PER_ROW * TEXELS, Math.ceil((capacity + 1) / PEOPLE_PER_ROW)];
    this.texels = new Float32Array(4 * width * height);
    this.texture = new DataTexture(this.texels, width, height, RGBAFormat, FloatType);
  }

  /** Make a material draw the people. `edit` changes its fragment shader, which has `look` and `instance`. */
  dress(material, edit = (source) => source, uniforms = {}) {
    material.onBeforeCompile = (shader) => {
      Object.assign(shader.uniforms, uniforms, { people: { value: this.texture } });
      shader.vertexShader = shader.vertexShader
        .replace("void main() {", declarations)
        .replace("#include <beginnormal_vertex>", "vec3 objectNormal = vec4(normal, 0.0) * skin;")
        .replace("#include <begin_vertex>", "vec3 transformed = vec4(shaped, 1.0) * skin;");
      shader.fragmentShader = `flat varying vec4 look; flat varying int instance;\n${edit(shader.fragmentShader)}`;
    };
    return material;
  }

  setPose(instance, shape, { scale, turns, shifts }) {
    const [matrix, size, start] = [new Matrix4(), new Vector3().setScalar(scale), 4 * TEXELS * instance];
    // Each matrix's last row is overwritten by what follows it.
    turns.forEach((turn, joint) =>
      matrix
        .compose(shifts[joint], turn, size)
        .transpose()
        .toArray(this.texels, start + 12 * joint),
    );
    this.texels.set(shape, start + 4 * SHAPE);
    this.texture.needsUpdate = true;
  }

  setLook(instance, colour, striped) {
    this.texels.set([...colour, striped], 4 * (TEXELS * instance + LOOK));
    this.texture.needsUpdate = true;
  }
}
