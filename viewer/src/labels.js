import { Box2, Vector2 } from "three";
import { element, setText } from "./dom.js";
import { toCanvas } from "./space.js";

const [HEIGHT_PX, PADDING_PX, GAP_PX] = [18, 5, 2];
const MOST_SHOWN = 200;

/**
 * Text that follows points of the scene, and covers no other text. Earlier labels choose their places first.
 *
 * A label goes at the first of its `anchors` that is in view, raised by one of `rises`, in its own heights. If it
 * is `pulled`, it is moved in from the canvas's edge. One for which there is no room is left out.
 */
export class Labels {
  #shown = [];
  #ruler = element("canvas", {}).getContext("2d");

  constructor(container, size) {
    Object.assign(this, { container, size });
    const { fontWeight, fontSize, fontFamily } = getComputedStyle(container);
    this.#ruler.font = `${fontWeight} ${fontSize} ${fontFamily}`;
  }

  place(labels, camera) {
    this.#shown = [];
    for (const label of labels) {
      const box = this.#shown.length < MOST_SHOWN && this.#roomFor(label, camera);
      if (box) this.#shown.push({ ...label, box });
    }
    const { children } = this.container;
    while (children.length > this.#shown.length) this.container.lastChild.remove();
    this.#shown.forEach(({ kind, text, colour = "none", box: { min, max } }, i) => {
      const node = children[i] ?? this.container.appendChild(element("span", {}));
      node.className = kind;
      node.style.cssText = `translate: ${min.x}px ${min.y}px; width: ${max.x - min.x}px; --colour: ${colour}`;
      setText(node, text);
    });
  }

  #roomFor({ text, anchors, rises = [0], pulled }, camera) {
    const screen = new Box2(new Vector2(), this.size);
    for (const anchor of anchors) {
      const point = toCanvas(anchor, camera, this.size);
      if (!point || !screen.containsPoint(point)) continue;
      const width = Math.ceil(this.#ruler.measureText(text).width) + 2 * PADDING_PX;
      const size = new Vector2(Math.max(width, HEIGHT_PX), HEIGHT_PX);
      const boxes = rises.map((rise) => {
        const corner = new Vector2(point.x - size.x / 2, point.y - HEIGHT_PX / 2 - rise * (HEIGHT_PX + GAP_PX));
        if (pulled) corner.clamp(screen.min, screen.max.clone().sub(size));
        return new Box2(corner.round(), corner.clone().add(size));
      });
      const inView = boxes.filter((box) => screen.containsBox(box));
      if (inView.length) return inView.find((box) => !this.#shown.some((other) => other.box.intersectsBox(box)));
    }
  }

  /** The person whose label is at a point. */
  personAt(point) {
    return this.#shown.find(({ box }) => box.containsPoint(point))?.person;
  }
}
