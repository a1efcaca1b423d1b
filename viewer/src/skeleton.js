import { Box3, Vector3 } from "three";

const FLESH_HEIGHTS = 0.1;

const dot = (shape, values, at) => shape.reduce((sum, weight, i) => sum + weight * values[at + i], 0);

/** `BodyModel.posed`, for the page. */
export class Skeleton {
  #rest = new WeakMap();

  constructor({ parents, stature }, joints) {
    Object.assign(this, { parents, stature, joints });
  }

  /** A person's `scale`, and their joints at rest in metres. The last is the midpoint of the hips. */
  #atRest(person) {
    if (!this.#rest.has(person)) {
      const { shape, height } = person;
      const scale = height / (this.stature[0] + dot(shape, this.stature, 1));
      const flat = this.joints.template.map(
        (x, i) => scale * (x + dot(shape, this.joints.shapedirs, i * shape.length)),
      );
      const points = Array.from({ length: flat.length / 3 }, (_, i) => new Vector3().fromArray(flat, 3 * i));
      this.#rest.set(person, { scale, points });
    }
    return this.#rest.get(person);
  }

  /** A point x of the mesh that follows a joint goes to scale · turn x + shift. `box` is about the body's. */
  posed({ person, pose, pelvis }) {
    const { scale, points } = this.#atRest(person);
    const [turns, shifts, box] = [[], [], new Box3()];
    this.parents.forEach((parent, joint) => {
      const turn = parent < 0 ? pose[0] : turns[parent].clone().multiply(pose[joint]);
      const place =
        parent < 0
          ? points[0].clone().sub(points.at(-1)).applyQuaternion(turn).add(pelvis)
          : points[joint].clone().applyQuaternion(turns[parent]).add(shifts[parent]);
      box.expandByPoint(place);
      turns.push(turn);
      shifts.push(place.sub(points[joint].clone().applyQuaternion(turn)));
    });
    return { scale, turns, shifts, box: box.expandByScalar(FLESH_HEIGHTS * person.height) };
  }
}
