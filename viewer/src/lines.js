import { LineMaterial } from "three/addons/lines/LineMaterial.js";
import { LineSegments2 } from "three/addons/lines/LineSegments2.js";
import { LineSegmentsGeometry } from "three/addons/lines/LineSegmentsGeometry.js";

/** Line segments whose width is in pixels. */
export class Lines extends LineSegments2 {
  constructor(style) {
    super(undefined, new LineMaterial({ transparent: true, depthWrite: false, ...style }));
    this.renderOrder = 1;
  }

  /** `segments` are pairs of points. */
  draw(segments) {
    this.geometry.dispose();
    this.geometry = new LineSegmentsGeometry().setPositions(segments.flat().flatMap((point) => point.toArray()));
    this.visible = segments.length > 0;
    return this;
  }
}

/** The segments that join points into a ring. */
export function loop(points) {
  return points.map((point, i) => [point, points[(i + 1) % points.length]]);
}
