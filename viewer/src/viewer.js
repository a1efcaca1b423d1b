import { Cards } from "./cards.js";
import { Display } from "./display.js";
import { $, setFacts } from "./dom.js";
import { frameFacts } from "./facts.js";
import { Finder } from "./finder.js";
import { listenToGestures } from "./gestures.js";
import { Marking } from "./marking.js";
import { Player } from "./player.js";
import { Sketch } from "./sketch.js";
import { listenToToolbar, showToolbar } from "./toolbar.js";

/** The page's state, and all that the user can do to it. The parts call these actions, and are shown the state. */
export class Viewer {
  sketch = new Sketch();

  constructor(timeline, crowd, still, isVideo) {
    const state = {
      view: "orbit",
      grid: timeline.shots.some((shot) => shot.has_ground),
      numbers: true,
      groups: false,
      trails: isVideo,
      opacity: still ? 0.55 : 1,
      selected: [],
      followed: undefined,
      tool: undefined,
      dropped: [],
    };
    const display = new Display(state, crowd, this.sketch, isVideo);
    const onFrame = (frame) => {
      display.setFrame(frame);
      this.#showFrame();
    };
    Object.assign(this, { state, display, timeline, isVideo });
    this.player = new Player(timeline, still, onFrame, (source) => display.setPicture(source));
    this.cards = new Cards(timeline, isVideo, this);
    this.finder = new Finder(timeline, this);
    this.marking = new Marking(state, display, this);
  }

  async start() {
    await this.player.seek(0);
    this.change({});
    listenToToolbar(this.state, this);
    listenToGestures(this.display.canvas, this);
    addEventListener(
      "keydown",
      ({ key }) => key === "Escape" && (this.state.tool ? this.marking.use(undefined) : this.choose([])),
    );
    // Going back in its history, a browser may refill the lists with what they held before.
    addEventListener("pageshow", () => setTimeout(() => this.change({})));
  }

  change(changes) {
    Object.assign(this.state, changes);
    showToolbar(this.state);
    this.finder.show(this.state);
    this.#showFrame();
  }

  #showFrame() {
    const [{ state }, { frame }] = [this, this.display];
    setFacts($("#summary"), frameFacts(frame, this.timeline, this.isVideo));
    this.cards.show(state, frame);
    this.sketch.show(this.marking.marked, state, frame);
    this.display.update();
  }

  setView(view) {
    this.change({ view });
    this.display.view.reset();
    this.display.goTo([this.state.followed]);
  }

  reset() {
    this.change({ followed: undefined });
    this.display.view.reset();
  }

  drag(offset) {
    this.display.view.drag(offset);
    this.display.redraw();
  }

  pan(offset) {
    this.display.view.pan(offset);
    this.display.redraw();
  }

  zoom(factor, point) {
    this.display.zoom(factor, point);
  }

  pauseAt(index) {
    this.player.pause(index);
  }

  hover(point) {
    const onPoints = this.state.tool && this.state.tool.on !== "people";
    this.display.canvas.style.cursor = onPoints ? "crosshair" : this.display.personAt(point) ? "pointer" : "";
  }

  tap(point) {
    if (this.state.tool) this.marking.tap(point);
    else this.choose(this.#joinedBy((this.tapped = this.display.personAt(point))));
  }

  /** Labels have moved since the first tap, so the second goes by whom that one met. */
  doubleTap() {
    if (!this.state.tool) this.display.goTo([this.tapped]);
  }

  /** A second person joins the first, a third starts again, and nobody clears the selection. */
  #joinedBy(person) {
    const { selected } = this.state;
    if (!person) return [];
    return selected.includes(person) ? selected : selected.length === 1 ? [...selected, person] : [person];
  }

  /** If one of `selected` was `sought`, the view goes to them all, at a time when that one is there. */
  async choose(selected, sought) {
    this.change({ selected, followed: selected.find((person) => person === this.state.followed) });
    if (sought) await this.#goTo(sought, selected);
  }

  async #goTo(sought, people) {
    if (!this.display.frame.figures.has(sought)) await this.player.seek(sought.first_frame);
    this.display.goTo(people);
  }

  find(person) {
    if (this.state.tool?.on === "people") this.marking.togglePerson(person);
    else this.choose(this.#joinedBy(person), person);
  }

  deselect(person) {
    this.choose(this.state.selected.filter((other) => other !== person));
  }

  follow(person) {
    this.change({ followed: this.state.followed === person ? undefined : person });
    if (this.state.followed) this.#goTo(person, [person]);
  }
}
