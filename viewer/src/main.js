// The scene's frame is glTF's: metres, y up, the origin on the ground under the camera, which looks along -z.
import { Raycaster, Scene, Vector2, Vector3, WebGLRenderer } from "three";
import { Crowd } from "./crowd.js";
import { Labels } from "./labels.js";
import { groupMarks, selectionLabels, selectionMarks } from "./marks.js";
import { describeScene, describeSelection } from "./panel.js";
import { Stage } from "./stage.js";
import { makeViews } from "./views.js";

const CLICK_SLACK_PX = 5;

const data = JSON.parse(document.querySelector("#data").textContent);
const canvas = document.querySelector("canvas");
const chooser = document.querySelector("#person");
const people = data.people.map((person, index) => ({ ...person, index, position: new Vector3(...person.position) }));
const state = { view: "orbit", grid: data.has_ground, groups: false, selected: [] };

describeScene(data, people);
const renderer = new WebGLRenderer({ canvas, antialias: true, alpha: true });
document.querySelector("#no-webgl").remove();
renderer.shadowMap.enabled = true;
renderer.shadowMap.autoUpdate = false;
renderer.shadowMap.needsUpdate = true;

const crowd = new Crowd(data, people);
const stage = new Stage(data, crowd.corners, redraw);
const views = makeViews(canvas, stage, redraw);
const labels = new Labels(document.querySelector("#labels"));
const groups = groupMarks(people);
const selection = selectionMarks();
const scene = new Scene().add(crowd.mesh, crowd.discs, stage, groups, selection);

let frameRequested = false;

// Nothing moves by itself, so a frame is drawn only after a change.
function redraw() {
  if (frameRequested) return;
  frameRequested = true;
  requestAnimationFrame(() => {
    frameRequested = false;
    const camera = views[state.view].camera();
    stage.lightFrom(camera);
    renderer.render(scene, camera);
    labels.place(camera);
  });
}

function change(changes) {
  Object.assign(state, changes);
  for (const [name, view] of Object.entries(views)) view.controls.enabled = name === state.view;
  for (const button of document.querySelectorAll("[data-view]"))
    button.ariaPressed = button.dataset.view === state.view;
  for (const button of document.querySelectorAll("[data-toggle]")) button.ariaPressed = state[button.dataset.toggle];
  chooser.value = state.selected.at(-1)?.index ?? "";
  groups.visible = state.groups;
  crowd.paint(state);
  stage.show(state);
  selection.mark(state.selected, stage.eye.position);
  labels.set([...stage.labels(state), ...selectionLabels(state.selected)]);
  describeSelection(state.selected, people);
  redraw();
}

// A second person joins the first, a third starts again, and nobody clears the selection.
function select(person) {
  const [first, second] = state.selected;
  if (!person) change({ selected: [] });
  else if (state.selected.includes(person)) change({ selected: state.selected.filter((other) => other !== person) });
  else change({ selected: first && !second ? [first, person] : [person] });
}

function personAt({ offsetX, offsetY }) {
  const raycaster = new Raycaster();
  const point = new Vector2((2 * offsetX) / canvas.clientWidth - 1, 1 - (2 * offsetY) / canvas.clientHeight);
  raycaster.setFromCamera(point, views[state.view].camera());
  return crowd.pick(raycaster);
}

function fitCanvas() {
  if (renderer.getSize(new Vector2()).equals({ x: canvas.clientWidth, y: canvas.clientHeight })) return;
  renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
  renderer.setSize(canvas.clientWidth, canvas.clientHeight, false);
  redraw();
}

const pressedAt = new Vector2();
canvas.addEventListener("pointerdown", (event) => pressedAt.set(event.clientX, event.clientY));
canvas.addEventListener("click", (event) => {
  if (pressedAt.distanceTo({ x: event.clientX, y: event.clientY }) < CLICK_SLACK_PX) select(personAt(event));
});
canvas.addEventListener("pointermove", (event) => {
  if (!event.buttons) canvas.style.cursor = personAt(event) ? "pointer" : "";
});
chooser.addEventListener("change", () => change({ selected: chooser.value ? [people[chooser.value]] : [] }));
addEventListener("keydown", (event) => event.key === "Escape" && select(undefined));
for (const button of document.querySelectorAll("[data-view]")) {
  button.addEventListener("click", () => {
    views[button.dataset.view].reset();
    change({ view: button.dataset.view });
  });
}
for (const button of document.querySelectorAll("[data-toggle]")) {
  button.addEventListener("click", () => change({ [button.dataset.toggle]: !state[button.dataset.toggle] }));
}
new ResizeObserver(fitCanvas).observe(canvas);

fitCanvas();
views.orbit.reset();
change({});
