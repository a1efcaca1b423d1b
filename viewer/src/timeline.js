import { Box3, Matrix4, Vector3 } from "three";
import { Block } from "./block.js";
import { lastAtMost, readTable } from "./tables.js";

const TRAIL_SECONDS = 5;

/** Give each person the members of their `group`, and its colour: the first member's, or none for someone alone. */
function withGroups(people) {
  const groups = new Map();
  for (const person of people) {
    const key = `${person.shot} ${person.group}`;
    person.members = groups.get(key) ?? [];
    groups.set(key, person.members);
    person.members.push(person);
  }
  for (const person of people) person.groupColour = person.members.length > 1 ? person.members[0].colour : undefined;
  return people;
}

/** The page's frames. Only the blocks around the last one that was asked for are kept decoded. */
export class Timeline {
  #nodes = [...document.querySelectorAll(".block")];
  #starts = this.#nodes.map((node) => Number(node.dataset.start));
  #blocks = new Map();

  static async read(data) {
    return new Timeline(data, (await readTable(data.frames)).time);
  }

  constructor({ people, shots, supports }, times) {
    Object.assign(this, { times, supports, people: withGroups(people) });
    this.byId = new Map(people.map((person) => [person.id, person]));
    this.shotStarts = shots.map((shot) => shot.start);
    // A shot's extent is where its people mostly are, measured from the ground under the camera.
    this.shots = shots.map((shot, index) => ({
      ...shot,
      index,
      isOneOfMany: shots.length > 1,
      worldFromScene: new Matrix4().fromArray(shot.world_from_scene),
      planFromScene: new Matrix4().fromArray(shot.plan_from_scene),
      extent: new Box3(),
    }));
    this.#nodes.forEach((node, i) => {
      const { extent } = this.shotAt(this.#starts[i]);
      for (const corner of JSON.parse(node.dataset.extent)) extent.expandByPoint(new Vector3(...corner));
    });
  }

  shotAt(index) {
    return this.shots[lastAtMost(this.shotStarts, index)];
  }

  /** A frame. Its `figures` are the people as they are in it, by person. */
  async frame(index) {
    const [shot, time] = [this.shotAt(index), this.times[index]];
    const trailStart = lastAtMost(this.times, time - TRAIL_SECONDS, shot.start, index);
    const blocks = await this.#blocksFor(trailStart, index);
    const sceneFromCamera = blocks.at(-1).sceneFromCamera(index);
    const figure = (row) => ({
      ...row,
      person: this.byId.get(row.id),
      support: this.supports[row.support],
      trail: () => [...blocks.flatMap((block) => block.path(row.id, trailStart, index)), row.position],
    });
    const figures = new Map(
      blocks
        .at(-1)
        .rowsAt(index)
        .map((row) => [this.byId.get(row.id), figure(row)]),
    );
    return { index, time, shot, sceneFromCamera, eye: new Vector3().setFromMatrixPosition(sceneFromCamera), figures };
  }

  /** The blocks of these frames. The next is decoded too, for playback. */
  #blocksFor(firstFrame, lastFrame) {
    const [first, last] = [firstFrame, lastFrame].map((frame) => lastAtMost(this.#starts, frame));
    const wanted = this.#nodes.slice(first, last + 2);
    this.#blocks = new Map(wanted.map((node) => [node, this.#blocks.get(node) ?? Block.read(node, this.times)]));
    return Promise.all([...this.#blocks.values()].slice(0, last + 1 - first));
  }
}
