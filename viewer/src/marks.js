// What is drawn on the ground about people: groups, the selection, its error bars and its distance.
import { Color, Group, Vector3 } from "three";
import { Lines, loop } from "./lines.js";
import { metres } from "./panel.js";

const INK = "#1d2433";
const RING_SIDES = 32;

function ring({ position, height }) {
  const onRing = (_, i) => new Vector3().setFromCylindricalCoords(0.24 * height, (2 * Math.PI * i) / RING_SIDES, 0);
  return loop(Array.from({ length: RING_SIDES }, onRing).map((offset) => offset.add(position)));
}

/** A spoke from each member to the middle of their group. */
export function groupMarks(people) {
  const members = people.filter((person) => person.group_colour);
  const sums = new Map(members.map((person) => [person.group, { sum: new Vector3(), count: 0 }]));
  for (const person of members) {
    sums.get(person.group).sum.add(person.position);
    sums.get(person.group).count++;
  }
  const middle = ({ sum, count }) => sum.clone().divideScalar(count);
  const spokes = new Lines({ vertexColors: true, linewidth: 3 });
  spokes.draw(members.map((person) => [person.position, middle(sums.get(person.group))]));
  const colours = members.map((person) => new Color(person.group_colour).toArray());
  spokes.geometry.setColors(colours.flatMap((colour) => [...colour, ...colour]));
  return new Group().add(spokes);
}

export function selectionMarks() {
  const rings = new Lines({ color: INK, linewidth: 1.5 });
  const oneStd = new Lines({ color: "#e5484d", linewidth: 6, opacity: 0.85 });
  const twoStd = new Lines({ color: "#e5484d", linewidth: 2, opacity: 0.7 });
  const between = new Lines({ color: INK, linewidth: 2.5 });
  const marks = new Group().add(rings, twoStd, oneStd, between);
  marks.mark = (selected, eye) => {
    // Doubt about distance slides a person along the line of sight.
    const bar = (stds) => (person) => {
      const sight = person.position
        .clone()
        .sub(eye)
        .setLength(stds * person.distance_std);
      return [person.position.clone().sub(sight), person.position.clone().add(sight)];
    };
    rings.draw(selected.flatMap(ring));
    oneStd.draw(selected.map(bar(1)));
    twoStd.draw(selected.map(bar(2)));
    between.draw(selected.length === 2 ? [selected.map((person) => person.position)] : []);
  };
  return marks;
}

export function selectionLabels(selected) {
  const labels = selected.map(({ top, number, height }) => ({
    at: top,
    kind: "tag",
    text: `#${number} · ${metres(height)}`,
  }));
  if (selected.length < 2) return labels;
  const [a, b] = selected.map((person) => person.position);
  return [...labels, { at: a.clone().lerp(b, 0.5), kind: "gap", text: metres(a.distanceTo(b)) }];
}
