// node build.js OUTFILE: bundle the viewer and three.js into one script that starts with three.js's licence.
import { readFileSync } from "node:fs";
import { buildSync } from "esbuild";

const licence = readFileSync("node_modules/three/LICENSE", "utf8");

buildSync({
  entryPoints: ["src/main.js"],
  outfile: process.argv[2],
  bundle: true,
  minify: true,
  target: "es2022",
  banner: { js: `/*! This script includes three.js (https://threejs.org).\n\n${licence}*/` },
});
