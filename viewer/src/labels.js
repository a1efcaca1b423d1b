import { element } from "./panel.js";

/** Text that follows points of the scene. */
export class Labels {
  constructor(container) {
    this.container = container;
  }

  set(labels) {
    this.labels = labels.map(({ at, kind, text }) => ({ at, node: element("span", { className: kind }, text) }));
    this.container.replaceChildren(...this.labels.map((label) => label.node));
  }

  place(camera) {
    for (const { at, node } of this.labels) {
      const { x, y, z } = at.clone().project(camera);
      node.hidden = Math.abs(z) > 1;
      node.style.left = `${50 + 50 * x}%`;
      node.style.top = `${50 - 50 * y}%`;
    }
  }
}
