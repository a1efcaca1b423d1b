// node validate.js FILE: print what Khronos' validator finds, as JSON.
const bytes = new Uint8Array(require("node:fs").readFileSync(process.argv[2]));
require("gltf-validator")
  .validateBytes(bytes)
  .then((report) => console.log(JSON.stringify(report.issues)));
