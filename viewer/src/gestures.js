// What the mouse, fingers and keys do on the canvas, as calls of drag, pan, zoom, reset, tap, doubleTap and hover.
import { Vector2 } from "three";

const TAP_SLACK_PX = 6;
const HOVER_DELAY_MS = 80;
const WHEEL_PX_PER_DOUBLING = 400;
const WHEEL_LINE_PX = 33;
const KEY_STEP_PX = 40;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
export const ZOOM_STEP = 1.5;

const pointOf = (event) => new Vector2(event.offsetX, event.offsetY);

export function listenToGestures(canvas, actions) {
  listenToPointers(canvas, actions);
  listenToKeys(canvas, actions);
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as small turns of the wheel, with Ctrl.
      const pixels = event.deltaY * (event.deltaMode ? WHEEL_LINE_PX : event.ctrlKey ? 4 : 1);
      actions.zoom(2 ** (-pixels / WHEEL_PX_PER_DOUBLING), pointOf(event));
    },
    { passive: false },
  );
}

function listenToPointers(canvas, actions) {
  const pointers = new Map();
  let [pressedAt, dragging, hoverTimer] = [new Vector2(), false, undefined];
  const on = (type, listener) => canvas.addEventListener(type, listener);

  on("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, (pressedAt = pointOf(event)));
    dragging = pointers.size > 1;
  });
  on("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    clearTimeout(hoverTimer);
    if (!from) hoverTimer = setTimeout(() => actions.hover(to), HOVER_DELAY_MS);
    if (!from || !(dragging ||= to.distanceTo(pressedAt) > TAP_SLACK_PX)) return;
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((point) => point !== to);
    const move = to.clone().sub(from);
    if (other) {
      actions.pan(move.divideScalar(2));
      actions.zoom((to.distanceTo(other) + 1) / (from.distanceTo(other) + 1), to.clone().lerp(other, 0.5));
    } else if (event.buttons > 1 || event.shiftKey) actions.pan(move);
    else actions.drag(move);
  });
  on("lostpointercapture", (event) => pointers.delete(event.pointerId));
  on("contextmenu", (event) => event.preventDefault());
  // A click's own coordinates are whole pixels, and a browser may shift those of a finger.
  on("click", (event) => dragging || actions[event.detail > 1 ? "doubleTap" : "tap"](pressedAt));
}

function listenToKeys(canvas, actions) {
  canvas.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS)
      actions[event.shiftKey ? "pan" : "drag"](new Vector2(...ARROWS[key]).multiplyScalar(KEY_STEP_PX));
    else if (key === "+" || key === "=") actions.zoom(ZOOM_STEP);
    else if (key === "-") actions.zoom(1 / ZOOM_STEP);
    else if (key === "Home") actions.reset();
    else if (key === "Enter") actions.tap(new Vector2(canvas.clientWidth / 2, canvas.clientHeight / 2));
    else return;
    event.preventDefault();
  });
}
