// The canvas, with the picture under it and the labels over it.
import { Scene, Vector2, Vector3, WebGLRenderer } from "three";
import { $ } from "./dom.js";
import { Labels } from "./labels.js";
import { Marks } from "./marks.js";
import { Picker } from "./picker.js";
import { Picture } from "./picture.js";
import { GROUND, rayThrough } from "./space.js";
import { Stage } from "./stage.js";
import { chosenTags, metreTicks, numberTags } from "./tags.js";
import { makeViews } from "./views.js";

export class Display {
  canvas = $("#view");
  size = new Vector2();
  picture = new Picture($("#picture"));
  labels = new Labels($("#labels"), this.size);
  marks = new Marks();
  #drawRequested = false;
  #shadowsOf;

  /** `sketch` is what the user has marked: something to draw, with its `labels`. */
  constructor(state, crowd, sketch, isVideo) {
    const renderer = new WebGLRenderer({ canvas: this.canvas, antialias: true, alpha: true });
    Object.assign(renderer.shadowMap, { enabled: true, autoUpdate: false });
    $("#no-webgl").remove();
    const stage = new Stage(isVideo);
    Object.assign(this, {
      state,
      crowd,
      sketch,
      isVideo,
      renderer,
      stage,
      picker: new Picker(renderer, crowd, this.size),
    });
    this.views = makeViews(this.size, stage);
    this.scene = new Scene().add(crowd, stage, this.marks, sketch);
    this.#fitCanvas();
    new ResizeObserver(() => this.#fitCanvas() && this.frame && this.#draw()).observe(this.canvas);
  }

  get view() {
    return this.views[this.state.view];
  }

  #fitCanvas() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const size = new Vector2(width || 1, height || 1);
    if (this.size.equals(size)) return false;
    this.size.copy(size);
    this.renderer.setDrawingBufferSize(size.x, size.y, Math.min(devicePixelRatio, 2));
    this.view.resized();
    return true;
  }

  /** What the view keeps up with: the followed person, or else a carried camera. */
  #anchor() {
    const followed = this.frame?.figures.get(this.state.followed);
    if (followed)
      return { of: followed.person, at: this.view.own(followed.pelvis.clone().setY(followed.position.y + 1)) };
    if (this.frame && this.state.view !== "photo") return { of: this.frame.shot, at: this.frame.eye.clone().setY(0) };
  }

  setFrame(frame) {
    const [before, isCut] = [this.#anchor(), frame.shot !== this.frame?.shot];
    this.frame = frame;
    this.crowd.pose(frame);
    this.stage.setFrame(frame);
    const now = this.#anchor();
    if (isCut) this.view.reset();
    if (now && now.of === before?.of) this.view.shift(before.at, now.at);
    else if (frame.figures.has(this.state.followed)) this.goTo([this.state.followed]);
    else if (before && before.of === this.state.followed) this.view.reset();
  }

  setPicture(source) {
    this.picture.draw(source);
    if (this.frame) this.redraw();
  }

  goTo(people) {
    const figures = people.flatMap((person) => this.frame.figures.get(person) ?? []);
    if (figures.length) this.view.goTo(figures);
    this.redraw();
  }

  /** After a change of the state or of the frame. */
  update() {
    this.crowd.paint(this.state);
    this.stage.show(this.state);
    this.marks.show(this.state, this.frame);
    this.redraw();
  }

  redraw() {
    if (this.#drawRequested) return;
    this.#drawRequested = true;
    requestAnimationFrame(() => {
      this.#drawRequested = false;
      this.#draw();
    });
  }

  #draw() {
    const { state, frame, stage, size } = this;
    const [camera, onPhoto] = [this.view.camera(), state.view === "photo"];
    if (!onPhoto && this.#shadowsOf !== frame) [this.renderer.shadowMap.needsUpdate, this.#shadowsOf] = [true, frame];
    stage.lightFrom(camera);
    this.renderer.render(this.scene, camera);
    this.picture.place(frame.shot.picture.edges, stage.pyramid.matrixWorld, camera, size);
    const [chosen, numbers] = [chosenTags(state, frame, this.isVideo), numberTags(state, frame, camera, size)];
    this.labels.place(
      [...chosen, ...this.sketch.labels, ...numbers, ...metreTicks(state, this.view, stage.box)],
      camera,
    );
  }

  ray(point) {
    return rayThrough(point, this.view.camera(), this.size);
  }

  personAt(point) {
    return this.labels.personAt(point) ?? this.picker.figureAt(point, this.view.camera())?.person;
  }

  /** About a point of the canvas, towards the person there or else the ground near the people. */
  zoom(factor, point = this.size.clone().divideScalar(2)) {
    let towards;
    if (this.state.view === "orbit") {
      const ground = this.ray(point).intersectPlane(GROUND, new Vector3());
      towards =
        this.picker.figureAt(point, this.view.camera())?.pelvis ??
        (ground && this.stage.box.clampPoint(ground, ground));
    }
    this.view.zoom(factor, point.clone().addScaledVector(this.size, -0.5), towards);
    this.redraw();
  }
}
