// What can be marked, and the file and the flags that each kind becomes.
import { fixed } from "./dom.js";

const csv = (...rows) => rows.map((row) => `${row.join(",")}\n`).join("");
const pixel = (mark) => [...mark.pixel].map((value) => fixed(value, 2));
const place = ({ at, shot }) =>
  [...at.clone().applyMatrix4(shot.planFromScene)].slice(0, 2).map((value) => fixed(value, 3));
const shotFlag = ([mark]) => (mark?.shot.isOneOfMany ? ` --shot ${mark.shot.index}` : "");

function controlPoints(marks) {
  const axes = marks.some(({ typed }) => typed.z) ? ["x", "y", "z"] : ["x", "y"];
  return csv(
    ["name", "u", "v", ...axes],
    ...marks.map((mark, i) => [i + 1, ...pixel(mark), ...axes.map((axis) => mark.typed[axis])]),
  );
}

/** A tool marks points `on` the picture or the ground, or people. It needs `least` of them, and starts again after `most`. */
export const TOOLS = [
  {
    name: "Control points",
    hint: "Mark four or more points that you have surveyed, and type their places in metres. Leave z empty if all are on the ground.",
    on: "picture",
    least: 4,
    typed: true,
    file: "control-points.csv",
    text: controlPoints,
    flags: () => "--control-points control-points.csv",
  },
  {
    name: "Region",
    hint: "Mark corners in the picture. Only people whose feet are inside will be reconstructed.",
    on: "picture",
    least: 3,
    joined: true,
    file: "region.csv",
    text: (marks) => csv(["u", "v"], ...marks.map(pixel)),
    flags: () => "--region region.csv",
  },
  {
    name: "Line",
    hint: "Mark both ends of a line on the ground. crowdmesh measure counts who crosses it.",
    on: "ground",
    least: 2,
    most: 2,
    joined: true,
    file: "line.csv",
    text: (marks) => csv(["x0", "y0", "x1", "y1"], marks.flatMap(place)),
    flags: (marks) => `--line line.csv${shotFlag(marks)}`,
  },
  {
    name: "Area",
    hint: "Mark the corners of an area on the ground. crowdmesh measure counts who is in it.",
    on: "ground",
    least: 3,
    joined: true,
    file: "area.csv",
    text: (marks) => csv(["x", "y"], ...marks.map(place)),
    flags: (marks) => `--area area.csv${shotFlag(marks)}`,
  },
  {
    name: "Drop",
    hint: "Mark people to leave out, and add these flags to the command that made this result.",
    on: "people",
    least: 1,
    flags: (people) =>
      `--drop ${Uint32Array.from(people, ({ id }) => id)
        .sort()
        .join(" ")}`,
  },
];
