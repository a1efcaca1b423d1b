import { element } from "./dom.js";
import { lastAtMost } from "./tables.js";

/** The video file beside the page. Its clock starts at the first of `times`. */
export class Footage {
  #wanted;

  /** Undefined if there is no such file that can be played, or if it is of another length than the frames. */
  static open(name, times) {
    const video = element("video", { muted: true, playsInline: true, preload: "auto", src: name });
    const length = times.at(-1) - times[0];
    const fits = () =>
      video.duration > length - 1e-3 &&
      (times.length < 2 || video.duration < length + 1 + (2 * length) / (times.length - 1));
    return new Promise((resolve) => {
      video.onloadedmetadata = () => resolve(fits() ? new Footage(video, times) : undefined);
      video.onerror = () => resolve(undefined);
    });
  }

  constructor(video, times) {
    Object.assign(this, { video, times });
  }

  #indexAt(seconds) {
    return lastAtMost(this.times, this.times[0] + seconds + 2e-4);
  }

  /** Go to the middle of a frame. While one seek is under way only the latest wish is kept, so scrubbing shows pictures. */
  seek(index, onPicture) {
    const { video, times } = this;
    this.#wanted = index;
    if (video.seeking) return;
    video.currentTime =
      (times[index] - times[0] + (index + 1 < times.length ? times[index + 1] - times[0] : video.duration)) / 2;
    video.onseeked = () => {
      onPicture(index);
      if (this.#wanted !== index) this.seek(this.#wanted, onPicture);
    };
  }

  /** Call `onFrame` with the index of each frame as the browser comes to it. */
  play(onFrame, onEnd) {
    const { video } = this;
    const next = (_, metadata) => {
      this.callback = video.requestVideoFrameCallback(next);
      if (metadata && !video.seeking) onFrame(this.#indexAt(metadata.mediaTime));
    };
    next();
    video.onended = onEnd;
    // A pause that comes before playback has begun rejects this.
    video.play().catch(() => {});
  }

  pause() {
    this.video.cancelVideoFrameCallback(this.callback);
    this.video.pause();
  }

  set rate(rate) {
    this.video.playbackRate = rate;
  }
}

/** What keeps time in its place when there is no footage. */
export class Metronome {
  rate = 1;

  constructor(times) {
    Object.assign(this, { times, time: times[0] });
  }

  seek(index) {
    this.time = this.times[index];
  }

  play(onFrame, onEnd) {
    let before = performance.now();
    const next = (now) => {
      this.time += (Math.max(now - before, 0) * this.rate) / 1000;
      before = now;
      this.callback = requestAnimationFrame(next);
      if (this.time < this.times.at(-1)) onFrame(lastAtMost(this.times, this.time));
      else onEnd();
    };
    this.callback = requestAnimationFrame(next);
  }

  pause() {
    cancelAnimationFrame(this.callback);
  }
}
