// What is drawn on the ground about people: groups, trails, the selection, its error bars and its distance.
import { Color, Group, Vector3 } from "three";
import { colourOf } from "./crowd.js";
import { Lines, chain, loop } from "./lines.js";

const [INK, RED] = ["#1d2433", "#e5484d"];
const RING_SIDES = 32;

function ring({ position, person }) {
  const onRing = (_, i) =>
    new Vector3().setFromCylindricalCoords(0.24 * person.height, (2 * Math.PI * i) / RING_SIDES, 0);
  return loop(Array.from({ length: RING_SIDES }, onRing).map((offset) => offset.add(position)));
}

/** A spoke from each member to the middle of their group. */
function spokes(figures) {
  const groups = new Set([...figures.keys()].filter((person) => person.groupColour).map((person) => person.members));
  return [...groups].flatMap((members) => {
    const places = members.flatMap((person) => figures.get(person)?.position ?? []);
    const middle = places.reduce((sum, place) => sum.add(place), new Vector3()).divideScalar(places.length);
    return places.map((place) => [place, middle, new Color(members[0].groupColour)]);
  });
}

export class Marks extends Group {
  spokes = new Lines({ vertexColors: true, linewidth: 3 });
  trails = new Lines({ vertexColors: true, linewidth: 2 });
  rings = new Lines({ color: INK, linewidth: 1.5 });
  twoStd = new Lines({ color: RED, linewidth: 2, opacity: 0.7 });
  oneStd = new Lines({ color: RED, linewidth: 6, opacity: 0.85 });
  between = new Lines({ color: INK, linewidth: 2.5 });

  constructor() {
    super().add(this.spokes, this.trails, this.rings, this.twoStd, this.oneStd, this.between);
  }

  show(state, { figures, eye }) {
    const chosen = state.selected.flatMap((person) => figures.get(person) ?? []);
    const trail = (figure) => chain(figure.trail(), new Color(colourOf(figure.person, state)));
    // An error in distance slides a person along the line of sight.
    const bar = (stds) => (figure) => {
      const sight = figure.position
        .clone()
        .sub(eye)
        .setLength(stds * figure.distanceStd);
      return [figure.position.clone().sub(sight), figure.position.clone().add(sight)];
    };
    this.spokes.draw(state.groups ? spokes(figures) : []);
    this.trails.draw(state.trails ? [...figures.values()].flatMap(trail) : []);
    this.rings.draw(chosen.flatMap(ring));
    this.oneStd.draw(chosen.map(bar(1)));
    this.twoStd.draw(chosen.map(bar(2)));
    this.between.draw(chain(chosen.map((figure) => figure.position)));
  }
}
