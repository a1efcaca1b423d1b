// The buttons above the view, and the link back to the index.
import { $ } from "./dom.js";
import { ZOOM_STEP } from "./gestures.js";

const [views, toggles] = ["view", "toggle"].map((kind) => document.querySelectorAll(`[data-${kind}]`));

export function listenToToolbar(state, actions) {
  for (const button of views) button.onclick = () => actions.setView(button.dataset.view);
  for (const button of toggles)
    button.onclick = () => actions.change({ [button.dataset.toggle]: !state[button.dataset.toggle] });
  $("#zoom-in").onclick = () => actions.zoom(ZOOM_STEP);
  $("#zoom-out").onclick = () => actions.zoom(1 / ZOOM_STEP);
  $("#reset").onclick = () => actions.reset();
  $("#opacity").oninput = ({ target }) => actions.change({ opacity: target.valueAsNumber });

  // An index's links say how many folders above this page it is.
  const [, depth] = /^#index=(\d\d?)$/.exec(location.hash) ?? [];
  if (depth) Object.assign($("#index"), { href: `${"../".repeat(depth)}index.html`, hidden: false });
}

export function showToolbar(state) {
  for (const button of views) button.ariaPressed = button.dataset.view === state.view;
  for (const button of toggles) button.ariaPressed = state[button.dataset.toggle];
  $("#fade").hidden = state.view !== "photo";
  $("#opacity").value = state.opacity;
}
