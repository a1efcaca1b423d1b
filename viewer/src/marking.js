import { Vector3 } from "three";
import { $, element, setText } from "./dom.js";
import { sourcePixel } from "./picture.js";
import { hasFirstPose } from "./sketch.js";
import { GROUND, onPicture } from "./space.js";
import { TOOLS } from "./tools.js";

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Boxes for a control point's place. What is typed is kept as text, so it loses no digit. */
function entry({ typed }, i) {
  const box = (axis) =>
    element("input", {
      type: "number",
      step: "any",
      placeholder: axis,
      ariaLabel: `${axis} of point ${i + 1}`,
      value: typed[axis] ?? "",
      oninput: ({ target }) => (typed[axis] = target.value),
    });
  return element("div", {}, `${i + 1}`, ...["x", "y", "z"].map(box));
}

/** The panel in which the user marks things, and saves them for the command. */
export class Marking {
  /** Each tool's marks. */
  marked = new Map(TOOLS.map((tool) => [tool, []]));

  constructor(state, display, actions) {
    Object.assign(this, { state, display, actions });
    this.buttons = TOOLS.map((tool) =>
      element("button", { onclick: () => this.use(tool === state.tool ? undefined : tool) }, tool.name),
    );
    $("#tools").append(...this.buttons);
    $("#marking").ontoggle = ({ target }) => target.open || this.use(undefined);
    $("#undo").onclick = () => this.#set(this.marks.slice(0, -1));
    $("#clear").onclick = () => this.#set([]);
    $("#copy").onclick = () => {
      getSelection().selectAllChildren($("#flags"));
      document.execCommand("copy");
    };
    $("#marked").onsubmit = (event) => {
      event.preventDefault();
      const boxes = [...document.querySelectorAll("#entries input")];
      const needsZ = this.marks.some(({ typed }) => typed?.z);
      for (const box of boxes) box.required = box.placeholder !== "z" || needsZ;
      if (event.target.reportValidity()) download(state.tool.file, state.tool.text(this.marks));
    };
    this.#showPanel();
  }

  get marks() {
    return this.marked.get(this.state.tool) ?? [];
  }

  /** Take up a tool, in a view where it can mark, or put it down. */
  use(tool) {
    const { view } = this.state;
    if (tool?.on === "picture" && view !== "photo") this.actions.setView("photo");
    if (tool?.on === "ground" && view === "side") this.actions.setView("top");
    if (tool?.typed && !hasFirstPose(this.display.frame)) this.actions.pauseAt(0);
    this.actions.change({ tool });
    this.#showPanel();
    if (tool) $("#marking").scrollIntoView({ block: "nearest" });
  }

  /** Mark what is at a point of the canvas. */
  async tap(point) {
    const [{ tool, view }, { frame }] = [this.state, this.display];
    if (tool.on === "people") return this.togglePerson(this.display.personAt(point));
    const ray = this.display.ray(point);
    if (tool.on === "ground") {
      const at = view !== "side" && ray.intersectPlane(GROUND, new Vector3());
      const earlier = this.marks.length === tool.most || this.marks[0]?.shot !== frame.shot ? [] : this.marks;
      if (at) this.#set([...earlier, { at, shot: frame.shot }]);
    } else if (view !== "photo" || (tool.typed && !hasFirstPose(frame))) this.use(tool);
    else {
      const { picture } = frame.shot;
      const { left, right, top, bottom } = picture.edges;
      const seen = onPicture(ray.at(1, new Vector3()), frame);
      const at = seen.clone().clamp(new Vector3(left, bottom, -1), new Vector3(right, top, -1));
      if (tool.typed && !at.equals(seen)) return;
      const pixel = await sourcePixel(picture, at);
      if (tool === this.state.tool) this.#set([...this.marks, { at, pixel, typed: {} }]);
    }
  }

  togglePerson(person) {
    if (person)
      this.#set(this.marks.includes(person) ? this.marks.filter((other) => other !== person) : [...this.marks, person]);
  }

  #set(marks) {
    this.marked.set(this.state.tool, marks);
    this.actions.change(this.state.tool.on === "people" ? { dropped: marks } : {});
    this.#showPanel();
    $("#marked").scrollIntoView({ block: "end" });
  }

  #showPanel() {
    const [{ tool }, { marks }] = [this.state, this];
    this.buttons.forEach((button, i) => (button.ariaPressed = TOOLS[i] === tool));
    setText($("#tool-hint"), tool?.hint ?? "Choose what to mark. Each becomes a file or flags that the command takes.");
    $("#marked").hidden = !tool;
    if (!tool) return;
    $("#entries").replaceChildren(...(tool.typed ? marks.map(entry) : []));
    setText($("#flags"), tool.flags(marks));
    $("#flags").hidden = $("#copy").disabled = marks.length < tool.least;
    $("#undo").disabled = $("#clear").disabled = !marks.length;
    Object.assign($("#save"), { hidden: !tool.file, disabled: marks.length < tool.least });
  }
}
