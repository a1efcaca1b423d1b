"""The person network alone, on true boxes: keypoint similarity, how honest its uncertainty is, and its time.

    python benchmarks/keypoints.py SET [SET ...] [--weights FILE]

A set has images/ and a truth.json with `box` and `keypoints` for each person.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from crowdmesh.body.skeleton import COCO_KEYPOINTS, keypoint_similarity
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.observing import read_boxes
from crowdmesh.photo import open_photo


def measure(network, folder):
    similarities, misses, right, seconds = [], [], [], 0
    for frame in json.loads((folder / "truth.json").read_text())["frames"]:
        photo, boxes = open_photo(folder / "images" / frame["image"]), np.array([p["box"] for p in frame["people"]])
        began = time.process_time()
        readings = read_boxes(network, photo, boxes)
        seconds += time.process_time() - began
        for person, box, reading in zip(frame["people"], boxes, readings, strict=True):
            truth = np.pad(person["keypoints"], [(0, len(reading.points) - len(COCO_KEYPOINTS)), (0, 0)])
            labelled = truth[:, 2] > 0
            similarities.append(keypoint_similarity(reading.points[:-1], truth[:-1, :2], box)[labelled[:-1]].mean())
            misses.extend((abs(reading.points - truth[:, :2]) / reading.std[:, None])[labelled].ravel())
            right.extend(((reading.visible > 0.5) == (truth[:, 2] == 2))[: len(COCO_KEYPOINTS)])
    return {
        "people": len(similarities),
        "oks": 100 * np.mean(similarities),
        "within_1_std": 100 * np.mean(np.less(misses, 1)),
        "within_2_std": 100 * np.mean(np.less(misses, 2)),
        "visibility_right": 100 * np.mean(right),
        "cpu_ms_a_person": 1000 * seconds / len(similarities),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path)
    arguments = parser.parse_args()
    for folder in arguments.sets:
        figures = measure(load_person_network(arguments.weights), folder)
        print(json.dumps({"set": folder.name} | {name: round(value, 1) for name, value in figures.items()}), flush=True)
