// Each view has its own controls, `reset()` to frame the scene, and `camera()` for the camera to draw with now.
import { Box3, MOUSE, OrthographicCamera, PerspectiveCamera, TOUCH, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

const MARGIN = 1.3;
const ORBIT_FROM = new Vector3(0.36, 0.38, 1).normalize();

export function makeViews(canvas, stage, onChange) {
  const views = {
    orbit: orbitView(canvas, stage),
    photo: photoView(canvas, stage),
    top: flatView(canvas, stage.subject, new Vector3(0, 1, 0), new Vector3(0, 0, -1), 4 * stage.reach),
    side: flatView(canvas, stage.subject, new Vector3(1, 0, 0), new Vector3(0, 1, 0), 4 * stage.reach),
  };
  for (const { controls } of Object.values(views)) {
    controls.zoomToCursor = true;
    controls.addEventListener("change", onChange);
  }
  return views;
}

function aspectOf(canvas) {
  return canvas.clientWidth / Math.max(canvas.clientHeight, 1);
}

/** Turn a camera to look from the direction `from`, and give the points in its axes with their box. */
function aim(camera, from, points) {
  camera.position.copy(from);
  camera.lookAt(0, 0, 0);
  const toCamera = camera.quaternion.clone().invert();
  const turned = points.map((point) => point.clone().applyQuaternion(toCamera));
  return [turned, new Box3().setFromPoints(turned)];
}

function standBack(controls, centre, from, distance) {
  controls.target.copy(centre).applyQuaternion(controls.object.quaternion);
  controls.object.position.copy(controls.target).addScaledVector(from, distance);
  controls.update();
}

function orbitView(canvas, { subject, reach }) {
  const camera = new PerspectiveCamera(35);
  const controls = Object.assign(new OrbitControls(camera, canvas), { maxDistance: 30 * reach });
  return {
    controls,
    reset() {
      const [points, box] = aim(camera, ORBIT_FROM, subject);
      const slope = Math.tan((camera.fov * Math.PI) / 360) / MARGIN;
      // Along one axis: the middle and the depth of the nearest place from which all points are in view.
      const fit = (axis, slope) => {
        const furthest = (sign) => points.reduce((most, p) => Math.max(most, sign * p[axis] + slope * p.z), -Infinity);
        return [(furthest(1) - furthest(-1)) / 2, (furthest(1) + furthest(-1)) / 2 / slope];
      };
      const [[x, depthForX], [y, depthForY]] = [fit("x", slope * aspectOf(canvas)), fit("y", slope)];
      const { z } = box.getCenter(new Vector3());
      standBack(controls, new Vector3(x, y, z), ORBIT_FROM, Math.max(depthForX, depthForY) - z);
    },
    camera() {
      const distance = controls.getDistance();
      Object.assign(camera, { aspect: aspectOf(canvas), near: distance / 50, far: distance + 50 * reach });
      camera.updateProjectionMatrix();
      camera.updateMatrixWorld();
      return camera;
    },
  };
}

/** A parallel view that pans and zooms. */
function flatView(canvas, subject, from, up, distance, margin = MARGIN) {
  const camera = new OrthographicCamera();
  camera.up.copy(up);
  camera.far = 2 * distance;
  const controls = Object.assign(new OrbitControls(camera, canvas), {
    enableRotate: false,
    minZoom: 0.2,
    mouseButtons: { LEFT: MOUSE.PAN, MIDDLE: MOUSE.DOLLY, RIGHT: MOUSE.PAN },
    touches: { ONE: TOUCH.PAN, TWO: TOUCH.DOLLY_PAN },
  });
  const size = new Vector3();
  return {
    controls,
    reset() {
      const [, box] = aim(camera, from, subject);
      box.getSize(size);
      camera.zoom = 1;
      standBack(controls, box.getCenter(new Vector3()), from, distance);
    },
    camera() {
      const top = (margin * Math.max(size.y, size.x / aspectOf(canvas))) / 2;
      Object.assign(camera, { top, bottom: -top, right: top * aspectOf(canvas), left: -top * aspectOf(canvas) });
      camera.updateProjectionMatrix();
      camera.updateMatrixWorld();
      return camera;
    },
  };
}

/** The photo's own camera. Panning and zooming move a window over the photo, so the bodies stay on it. */
function photoView(canvas, { eye, photoBox, reach }) {
  const flat = flatView(canvas, [photoBox.min, photoBox.max], new Vector3(0, 0, 1), new Vector3(0, 1, 0), 1, 1);
  const camera = new PerspectiveCamera();
  camera.applyMatrix4(eye.matrix);
  camera.updateMatrixWorld();
  const near = Math.min(reach / 200, 0.5);
  return {
    ...flat,
    camera() {
      const { position, right, top, zoom } = flat.camera();
      const [x, y] = [right / zoom, top / zoom];
      const edges = [position.x - x, position.x + x, position.y + y, position.y - y].map((edge) => edge * near);
      camera.projectionMatrix.makePerspective(...edges, near, 50 * reach);
      camera.projectionMatrixInverse.copy(camera.projectionMatrix).invert();
      return camera;
    },
  };
}
