// The scene's frame is glTF's: metres, y up, the origin on the ground under a shot's first camera, which looks along -z.
// A `person` is what never changes about someone, and a `figure` is that person in one frame.
import { Crowd } from "./crowd.js";
import { $, element } from "./dom.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

async function readImage(src) {
  const image = element("img", { src });
  await image.decode();
  return image;
}

async function main() {
  const data = JSON.parse($("#data").textContent);
  const parts = await Promise.all([Timeline.read(data), Crowd.read(data), data.still && readImage(data.still)]);
  const viewer = new Viewer(...parts, Boolean(data.footage));
  await viewer.start();
  if (data.footage) await viewer.player.start(data.footage);
  $("main").ariaBusy = false;
}

main();
