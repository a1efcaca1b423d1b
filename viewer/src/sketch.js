import { Group } from "three";
import { Lines, loop } from "./lines.js";

const INK = "#c4179c";

/** Whether a mark of a tool belongs in what is shown now. Control points are pixels of one pose of the camera. */
function isShown(tool, mark, { view }, frame) {
  if (tool.on === "ground") return mark.shot === frame.shot;
  return view === "photo" && (!tool.typed || hasFirstPose(frame));
}

export function hasFirstPose({ index, shot }) {
  return index === 0 || (shot.index === 0 && shot.camera_motion === "fixed");
}

/** The user's marks, drawn over everything. */
export class Sketch extends Group {
  labels = [];
  #lines = new Lines({ color: INK, linewidth: 2.5, depthTest: false });

  constructor() {
    super().add(this.#lines);
  }

  /** `marked` has each tool's marks. Those of the tool in use are numbered. */
  show(marked, state, frame) {
    const inScene = (tool) => (mark) =>
      tool.on === "ground" ? mark.at : mark.at.clone().applyMatrix4(frame.sceneFromCamera);
    const shapes = [...marked]
      .filter(([tool]) => tool.on !== "people")
      .map(([tool, marks]) => [tool, marks.filter((mark) => isShown(tool, mark, state, frame)).map(inScene(tool))]);
    this.#lines.draw(shapes.flatMap(([tool, points]) => (tool.joined && points.length > 1 ? loop(points) : [])));
    const [, points = []] = shapes.find(([tool]) => tool === state.tool) ?? [];
    this.labels = points.map((point, i) => ({
      kind: "point",
      text: `${i + 1}`,
      anchors: [point],
      rises: [0, 1, -1],
      pulled: true,
    }));
  }
}
