// What the labels say.
import { Vector3 } from "three";
import { colourOf } from "./crowd.js";
import { fixed, metres } from "./dom.js";
import { gapBetween } from "./gaps.js";
import { toCanvas } from "./space.js";

const STACKED = [0.5, 1.5, -0.5, 2.5, -1.5, 3.5];
const LEAST_NUMBERED_PX = 20;
const FEW_PEOPLE = 24;
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000];
const LEAST_TICK_GAP_PX = 30;
const TICKS_EACH_WAY = 10;

export function chosenTags(state, frame, isVideo) {
  const figures = state.selected.flatMap((person) => frame.figures.get(person) ?? []);
  const tags = figures.map(({ person, top, pelvis, speed }) => ({
    kind: "tag",
    text: `#${person.id} · ${isVideo ? `${fixed(speed, 1)} m/s` : metres(person.height)}`,
    colour: colourOf(person, state),
    person,
    anchors: [top, pelvis],
    rises: STACKED,
    pulled: true,
  }));
  if (figures.length < 2) return tags;
  const anchors = [figures[0].position.clone().lerp(figures[1].position, 0.5)];
  return [
    ...tags,
    { kind: "gap", text: metres(...gapBetween(...figures, frame.eye)), anchors, rises: [0, -1, -2, 1], pulled: true },
  ];
}

/** The others' numbers, nearest first. In a crowd, those who are specks have none: it would hide them. */
export function numberTags(state, frame, camera, size) {
  const up = new Vector3(0, 1, 0).applyQuaternion(camera.quaternion);
  const isLarge = ({ pelvis, person }) => {
    const [from, to] = [pelvis, pelvis.clone().addScaledVector(up, person.height)].map((end) =>
      toCanvas(end, camera, size),
    );
    return from && to && from.distanceTo(to) > LEAST_NUMBERED_PX;
  };
  const depth = ({ pelvis }) => pelvis.distanceToSquared(camera.position);
  return [...frame.figures.values()]
    .filter(({ person }) => !state.selected.includes(person))
    .filter(
      (figure) =>
        state.dropped.includes(figure.person) ||
        (state.numbers && (frame.figures.size <= FEW_PEOPLE || isLarge(figure))),
    )
    .sort((a, b) => depth(a) - depth(b))
    .map(({ person, top }) => ({
      kind: state.dropped.includes(person) ? "dropped" : "number",
      text: `${person.id}`,
      colour: colourOf(person, state),
      person,
      anchors: [top],
      rises: state.view === "top" ? [0.9, -0.9] : [0.5, 1.5, -0.5],
    }));
}

/** Round distances ahead of the camera, each on its grid line: beside the people, or else wherever that is in view. */
export function metreTicks({ grid, view }, { target, span, size, angles }, { min, max }) {
  if (!grid || view === "photo") return [];
  const perPixel = span / Math.min(size.x, size.y);
  const foreshortening = Math.hypot(Math.sin(angles.y), Math.sin(angles.x) * Math.cos(angles.y));
  const step = TICK_STEPS.find((step) => step * foreshortening > LEAST_TICK_GAP_PX * perPixel) ?? TICK_STEPS.at(-1);
  const inView = [4, -4, 3, -3, 2, -2, 1, -1, 0].map((tenths) => target.x + (tenths / 10) * size.x * perPixel);
  const sideways = [max.x + 20 * perPixel, min.x - 20 * perPixel, ...inView];
  const nearest = Math.round(-target.z / step) - TICKS_EACH_WAY;
  return Array.from({ length: 2 * TICKS_EACH_WAY }, (_, i) => step * (nearest + i))
    .filter((ahead) => Math.min(-max.z, 0) <= ahead && ahead < step - min.z)
    .map((ahead) => ({
      kind: "tick",
      text: `${ahead} m`,
      anchors: sideways.map((x) => new Vector3(x, 0, -ahead)),
      rises: [view === "side" ? -0.6 : 0],
    }));
}
