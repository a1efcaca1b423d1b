import { $, clock, element, setText } from "./dom.js";
import { Footage, Metronome } from "./footage.js";

/** Which frame is shown, and the bar that chooses it. While footage plays, the bodies follow its frames. */
export class Player {
  index = 0;
  playing = false;

  /** `onFrame` is given each frame to show, and `onPicture` each image or video to draw behind it. */
  constructor(timeline, still, onFrame, onPicture) {
    Object.assign(this, { timeline, still, onFrame, onPicture, last: timeline.times.length - 1 });
    this.source = new Metronome(timeline.times);
  }

  /** Bring the bar to life, and play the named file if it is there. */
  async start(footageName) {
    this.#listen();
    const footage = await Footage.open(footageName, this.timeline.times);
    $("#no-footage").hidden = Boolean(footage);
    if (!footage) return;
    const wasPlaying = this.playing;
    this.pause();
    this.source = footage;
    this.seek(this.index);
    if (wasPlaying) this.play();
  }

  #listen() {
    const [slider, { shotStarts }] = [$("#frame"), this.timeline];
    slider.max = this.last;
    slider.oninput = () => this.seek(slider.valueAsNumber);
    slider.onpointerdown = () => {
      if (!this.playing) return;
      this.pause();
      addEventListener("pointerup", () => this.index < this.last && this.play(), { once: true });
    };
    for (const start of shotStarts.slice(1)) $("#cuts").append(element("i", { style: `--at: ${start / this.last}` }));
    $("#play").onclick = () => this.toggle();
    $("#rate").onchange = ({ target }) => (this.source.rate = Number(target.value));
    addEventListener("keydown", (event) => {
      if (event.target.matches("select, input:not([type=range])")) return;
      const step = { ",": -1, ".": 1 }[event.key];
      if (step) this.pause(this.index + step);
      else if (event.key === " " && !event.target.matches("button, summary")) this.toggle();
      else return;
      event.preventDefault();
    });
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  play() {
    if (this.playing) return;
    if (this.index === this.last) this.seek(0);
    this.#setPlaying(true);
    this.source.rate = Number($("#rate").value);
    const onFrame = (index) => {
      if (index === this.index) return;
      this.#showPicture(index);
      this.#show(index);
    };
    this.source.play(onFrame, () => this.pause(this.last));
  }

  pause(index = this.index) {
    this.source.pause();
    this.#setPlaying(false);
    return this.seek(Math.min(Math.max(index, 0), this.last));
  }

  #setPlaying(playing) {
    this.playing = playing;
    setText($("#play"), playing ? "Pause" : "Play");
    $("#selection").ariaLive = playing ? "off" : "polite";
  }

  seek(index) {
    this.source.seek(index, (shown) => this.#showPicture(shown));
    if (!this.source.video || (index === 0 && this.still)) this.#showPicture(index);
    return this.#show(index);
  }

  /** The page's own copy of the first frame is sharper than the footage's. */
  #showPicture(index) {
    this.onPicture((index === 0 && this.still) || this.source.video);
  }

  async #show(index) {
    $("#frame").value = this.index = index;
    const frame = await this.timeline.frame(index);
    if (index !== this.index) return;
    this.onFrame(frame);
    setText($("#clock"), clock(frame.time));
    $("#frame").ariaValueText = clock(frame.time);
  }
}
