// Everyone's body, drawn in one call.
import {
  BatchedMesh,
  BufferAttribute,
  BufferGeometry,
  CircleGeometry,
  Color,
  InstancedMesh,
  Matrix4,
  MeshBasicMaterial,
  MeshStandardMaterial,
  Sphere,
  Vector3,
} from "three";

const ALONE = new Color("#b4bac4");
const UNSELECTED = new Color("#b9bec7");
const DISC_RADIUS_HEIGHTS = 0.2;

function decode(base64, Type) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Type(bytes.buffer);
}

export class Crowd {
  /** The corners of each body's bounding box. */
  corners = [];

  constructor({ faces, vertices, steps_per_height }, people) {
    const index = new BufferAttribute(decode(faces, Uint16Array), 1);
    const steps = decode(vertices, Int16Array);
    const size = steps.length / people.length;
    const material = new MeshStandardMaterial({ roughness: 0.6 });
    this.people = people;
    this.mesh = new BatchedMesh(people.length, steps.length / 3, index.count * people.length, material);
    this.mesh.castShadow = true;
    this.mesh.visible = people.length > 0;
    // From above a body is a speck, so it stands on a disc of its colour.
    const disc = new CircleGeometry(DISC_RADIUS_HEIGHTS, 24).rotateX(-Math.PI / 2);
    const tint = new MeshBasicMaterial({ transparent: true, opacity: 0.45, depthWrite: false });
    this.discs = new InstancedMesh(disc, tint, people.length);
    for (const person of people) {
      const scale = person.height / steps_per_height;
      const own = new Float32Array(steps.subarray(person.index * size, (person.index + 1) * size));
      const body = new BufferGeometry().setIndex(index).setAttribute("position", new BufferAttribute(own, 3));
      body.scale(scale, scale, scale).translate(...person.pelvis);
      body.computeVertexNormals();
      body.computeBoundingBox();
      this.mesh.addInstance(this.mesh.addGeometry(body));
      this.discs.setMatrixAt(
        person.index,
        new Matrix4().makeScale(person.height, 1, person.height).setPosition(person.position),
      );
      const { min, max } = body.boundingBox;
      for (const x of [min.x, max.x])
        for (const y of [min.y, max.y])
          for (const z of [min.z, max.z]) {
            this.corners.push(new Vector3(x, y, z));
          }
      person.top = new Vector3(person.pelvis[0], max.y, person.pelvis[2]);
    }
  }

  paint({ view, groups, selected }) {
    for (const person of this.people) {
      const colour = new Color(groups ? (person.group_colour ?? ALONE) : person.colour);
      if (selected.length && !selected.includes(person)) colour.lerp(UNSELECTED, 0.6);
      this.mesh.setColorAt(person.index, colour);
      this.discs.setColorAt(person.index, colour);
      this.discs.instanceColor.needsUpdate = true;
    }
    this.discs.visible = view === "top";
  }

  /** The nearest body on the ray; failing that, someone whose pelvis it only just misses. */
  pick(raycaster) {
    const [hit] = raycaster.intersectObject(this.mesh);
    const reach = (person) => new Sphere(new Vector3(...person.pelvis), DISC_RADIUS_HEIGHTS * person.height);
    return hit ? this.people[hit.batchId] : this.people.find((person) => raycaster.ray.intersectsSphere(reach(person)));
  }
}
