"""The annotator at its defaults, on simulated truth with the true camera.

    python benchmarks/annotator.py MOCAP_FOLDER [--crowds 8] [--pairs 2]

Crowds: COCO's 17 keypoints, hidden ones missing, with noise of 0.4% of a person's height, and true masks.
Pairs: two people who overlap are given each other's distance, and levels that agree with that.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.evaluation.metrics import aligned_joint_error, joint_error, order_agreement
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.observing import instance_mask, read_labelled
from crowdmesh.photo import open_photo
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.readers.keypoints import ImageRecord
from crowdmesh.relation.architecture import shipped_network
from crowdmesh.relation.fit import Estimate
from crowdmesh.relation.guesses import bodies_in_camera
from crowdmesh.relation.network import predict
from crowdmesh.relation.recovery import nearest_neighbours
from crowdmesh.relation.views import view_people
from crowdmesh.render.raster import DepthBuffer
from crowdmesh.scene.reconstruction import SUPPORTS
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.crowds import arrange_people, random_crowds
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.observing import is_detectable, occlude
from crowdmesh.simulation.pictures import paint_crowd
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.annotator import annotate

LIMB_JOINTS = slice(5, 17)
ORDER_MARGIN = 0.2


def labelled(bodies, camera, boxes, visible, rng):
    """The bodies from left to right, as a scene has them, with their labels and the reconstruction of those."""
    order = np.argsort(boxes[:, 0] + boxes[:, 2])
    bodies, count, confidence = bodies[order], len(order), 0.95 * visible[order] * (np.arange(21) < 17)
    noise = rng.normal(0, 0.004, (count, 21, 2)) * stature_px(bodies, camera)[:, None, None]
    points, ones = camera.project(bodies.keypoints()) + noise, np.ones(count)
    seen = Observations(boxes[order], ones, ones > 0, points, confidence)
    record = ImageRecord(Path("simulated"), "1", None, (camera.width, camera.height), seen)
    return bodies, seen, solve_scene(None, record, Settings(camera=camera))


def stature_px(bodies, camera):
    return bodies.height / bodies.pelvis[:, 2] * camera.fx


def true_masks(bodies, camera):
    zoom = min(1, 64 / np.median(stature_px(bodies, camera)))
    view = camera.resized(round(camera.width * zoom), round(camera.height * zoom))
    masks = np.full((view.height, view.width), -1)
    for fragments in DepthBuffer(view).draw(bodies.vertices(), mannequin().fine.faces):
        masks.ravel()[fragments.pixel] = fragments.mesh
    return masks


def network_alone(seen, camera):
    views = view_people(seen, camera)
    found = predict(shipped_network(), views, nearest_neighbours(views))
    return bodies_in_camera(
        Estimate(found.root, found.angles, found.place, found.shape), found.height, views, mannequin()
    )


def errors(found, truth, seen, camera):
    """One row for each person. Joints are compared from the pelvis, at true height."""
    pair = [(bodies.posed().keypoints() * truth.height[:, None, None])[:, LIMB_JOINTS] for bodies in (truth, found)]
    pixels = np.linalg.norm(camera.project(found.keypoints()) - camera.project(truth.keypoints()), axis=-1)
    return np.c_[
        1000 * joint_error(*pair),
        1000 * aligned_joint_error(*pair),
        100 * pixels.mean(axis=1, where=seen.confidence > 0) / stature_px(truth, camera),
        100 * np.linalg.norm(found.pelvis - truth.pelvis, axis=1) / np.linalg.norm(truth.pelvis, axis=1),
    ]


def measure_crowds(count, repertoire, rng):
    rows, orders, seconds = {}, {}, []
    while len(seconds) < count:
        if len(crowd := random_crowds(1, repertoire, rng)) < 4:
            continue
        shown, camera = occlude(crowd, rng), crowd.camera()
        if (kept := is_detectable(shown)).sum() < 4:
            continue
        boxes, visible = (
            shown.boxes * camera.fx + (camera.cx, camera.cy) * 2,
            shown.in_frame & ~shown.hidden,
        )
        truth, seen, scene = labelled(crowd.bodies(mannequin())[kept], camera, boxes[kept], visible[kept], rng)
        masks, began = true_masks(truth, camera), time.process_time()
        tuned = annotate([(scene, seen, masks)], shipped_network())[0]
        seconds.append(time.process_time() - began)
        methods = {"network alone": network_alone(seen, camera), "reconstruct": scene.bodies, "annotate": tuned.bodies}
        for name, found in methods.items():
            rows.setdefault(name, []).append(errors(found, truth, seen, camera))
            orders.setdefault(name, []).append(order_agreement(truth.pelvis[:, 2], found.pelvis[:, 2], ORDER_MARGIN))
    for name in rows:
        people, (right, pairs) = np.concatenate(rows[name]), np.sum(orders[name], axis=0)
        keys = "mpjpe_mm", "pa_mpjpe_mm", "reprojection_percent", "position_percent"
        figures = dict(zip(keys, people.mean(axis=0).round(2).tolist(), strict=True))
        print(json.dumps({"method": name, "people": len(people), **figures, "depth_order": f"{right}/{pairs}"}))
    print(json.dumps({"cpu_seconds_a_photo": round(np.mean(seconds), 1)}), flush=True)


def measure_pairs(count, rng):
    camera, ground = Camera.centred(480, 480, 600.0), Ground(up_from_tilt(0.1, 0.0), 1.5)
    for _ in range(count):
        spots = np.array([[0, 0, 0], rng.uniform((0.15, 0.4, 0), (0.3, 0.8, 0))]) + np.array([0, rng.uniform(4, 7), 0])
        bodies = arrange_people(ground, spots, rng.normal(1.7, 0.06, 2), rng, "stand", rng.normal(0, 0.5, 2))
        boxes = box_around(camera.project(bodies.outline()))
        truth, seen, scene = labelled(bodies, camera, boxes, np.ones((2, 21), bool), rng)
        slide = truth.pelvis[::-1, 2] / scene.bodies.pelvis[:, 2]
        swapped = replace(scene.bodies, height=scene.bodies.height * slide, pelvis=scene.bodies.pelvis * slide[:, None])
        raised = np.full(2, SUPPORTS.index("raised"))
        places = replace(scene.places, position=scene.places.position * slide[:, None], support=raised)
        scene, photo = (
            replace(scene, bodies=swapped, places=places),
            open_photo(paint_crowd(truth, ground, camera, rng).pixels),
        )
        masks = {
            "none": None,
            "true": true_masks(truth, camera),
            "perceived": instance_mask(read_labelled(load_person_network(), photo, seen), photo, (160, 160)),
        }
        tuned = annotate([(scene, seen, mask) for mask in masks.values()], shipped_network())
        found = {f"{name} masks": each.bodies for name, each in zip(masks, tuned, strict=True)}
        gaps = {name: np.diff(each.pelvis[:, 2]).item() for name, each in ({"truth": truth} | found).items()}
        print(json.dumps({"gap_m": {name: round(gap, 2) for name, gap in gaps.items()}}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("--crowds", type=int, default=8)
    parser.add_argument("--pairs", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.crowds:
        rng = np.random.default_rng(0)
        measure_crowds(arguments.crowds, Repertoire.build(mannequin(), mocap_files(arguments.mocap)[::8], rng), rng)
    measure_pairs(arguments.pairs, np.random.default_rng(1))


if __name__ == "__main__":
    main()
