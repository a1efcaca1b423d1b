import { LineMaterial } from "three/addons/lines/LineMaterial.js";
import { LineSegments2 } from "three/addons/lines/LineSegments2.js";
import { LineSegmentsGeometry } from "three/addons/lines/LineSegmentsGeometry.js";

/** Line segments whose width is in pixels. */
export class Lines extends LineSegments2 {
  constructor(style) {
    super(undefined, new LineMaterial({ transparent: true, depthWrite: false, ...style }));
    Object.assign(this, { renderOrder: 1, visible: false });
  }

  /** Each segment is two points and, with `vertexColors`, a colour. */
  draw(segments) {
    if (!this.visible && !segments.length) return this;
    const [ends, colours] = [0, 1].map(() => new Float32Array(6 * segments.length));
    segments.forEach(([from, to, colour], i) => {
      from.toArray(ends, 6 * i);
      to.toArray(ends, 6 * i + 3);
      colour?.toArray(colours, 6 * i);
      colour?.toArray(colours, 6 * i + 3);
    });
    this.geometry.dispose();
    this.geometry = new LineSegmentsGeometry().setPositions(ends).setColors(colours);
    this.visible = segments.length > 0;
    return this;
  }
}

/** The segments that join points one after another. */
export function chain(points, colour) {
  return points.slice(1).map((point, i) => [points[i], point, colour]);
}

/** The same, closed into a ring. */
export function loop(points) {
  return chain([...points, ...points.slice(0, 1)]);
}
