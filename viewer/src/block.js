import { Matrix4, Quaternion, Vector3 } from "three";
import { lastAtMost, readTable } from "./tables.js";

const LEAST_TRAIL_STEP_SECONDS = 0.09;

/** The rotation of the `index`th rotation vector in `values`. */
function turnAt(values, index) {
  const axis = new Vector3().fromArray(values, 3 * index);
  const angle = axis.length();
  return new Quaternion().setFromAxisAngle(axis.normalize(), angle);
}

/** Some frames of one shot. A person's rows follow each other, and may skip frames. */
export class Block {
  /** The first and the last row of each person, by id. */
  spans = new Map();

  static async read(node, times) {
    const { cameras, people } = JSON.parse(node.textContent);
    return new Block(Number(node.dataset.start), times, await readTable(cameras), await readTable(people));
  }

  constructor(start, times, cameras, rows) {
    Object.assign(this, { start, times, cameras, rows });
    rows.id.forEach((id, row) => this.spans.set(id, [this.spans.get(id)?.[0] ?? row, row]));
  }

  sceneFromCamera(frame) {
    const { turn, position } = this.cameras;
    const row = frame - this.start;
    return new Matrix4()
      .makeRotationFromQuaternion(turnAt(turn, row))
      .setPosition(new Vector3().fromArray(position, 3 * row));
  }

  /** The rows of those who are in a frame, interpolated. */
  rowsAt(frame) {
    const frames = this.rows.frame;
    const present = [...this.spans.values()].filter(([first, last]) => frames[first] <= frame && frame <= frames[last]);
    return present.map(([first, last]) => {
      const before = lastAtMost(frames, frame, first, last);
      if (frames[before] === frame) return this.#between(before, before, 0);
      const [from, to] = [this.times[frames[before]], this.times[frames[before + 1]]];
      return this.#between(before, before + 1, (this.times[frame] - from) / (to - from || 1));
    });
  }

  #between(a, b, share) {
    const { rows } = this;
    const mixed = (values, width = 1, part = 0) =>
      (1 - share) * values[a * width + part] + share * values[b * width + part];
    const point = (values, width = 3, i = 0) =>
      new Vector3(...[0, 1, 2].map((axis) => mixed(values, width, 3 * i + axis)));
    const [joints, errors] = [rows.pose, rows.shared_error].map((values) => values.length / rows.id.length / 3);
    const turn = (_, joint) =>
      turnAt(rows.pose, a * joints + joint).slerp(turnAt(rows.pose, b * joints + joint), share);
    return {
      id: rows.id[a],
      support: rows.support[a],
      guessed: rows.guessed[a] > 0,
      pose: Array.from({ length: joints }, turn),
      pelvis: point(rows.pelvis),
      position: point(rows.position),
      distanceStd: mixed(rows.distance_std),
      ownStd: mixed(rows.own_std),
      sharedErrors: Array.from({ length: errors }, (_, i) => point(rows.shared_error, 3 * errors, i)),
      elevation: mixed(rows.elevation),
      speed: mixed(rows.speed),
    };
  }

  /** Some of a person's positions from one frame to just before another. */
  path(id, start, stop) {
    const [first, last] = this.spans.get(id) ?? [0, -1];
    const points = [];
    for (let row = first, latest = -Infinity; row <= last; row++) {
      const frame = this.rows.frame[row];
      if (this.times[frame] - latest < LEAST_TRAIL_STEP_SECONDS) continue;
      latest = this.times[frame];
      if (start <= frame && frame < stop) points.push(new Vector3().fromArray(this.rows.position, 3 * row));
    }
    return points;
  }
}
