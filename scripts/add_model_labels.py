"""Add our model-made labels to the COCO file of the training photos, and say how often each person is to be drawn.

    python scripts/add_model_labels.py taught.json STANFORD40/JPEGImages -o people.json

`model_labels.csv` holds what a vision-language model read from contact sheets of crops: age band, build, what
the person rests on, and whether a detector's box holds a person, a figure such as a statue, or neither.
No human has checked it.
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from crowdmesh.geometry.boxes import box_iou

BUILDS = {"thin": -0.12, "ordinary": 0.05, "stout": 0.27, "heavy": 0.5}
"""The logarithm of a body mass index of 19.5, 23, 29 and 36 over the typical mannequin's 22."""
SET_WEIGHTS = {"coco": 2.8, "coco_small": 1.6, "lspet": 0.85, "lsp": 1.2}
"""COCO's photos are larger, more like users', and labelled with more care."""
BOX_WEIGHT = 0.8
RARE = {"toddler": 1.4, "child": 1.2, "older child": 1.3, "stout": 1.2, "heavy": 2.5, "figure": 5}


def add_labels(document, stanford):
    images = {image["file_name"]: image for image in document["images"]}
    people, sets = defaultdict(list), {image["id"]: image["set"] for image in document["images"]}
    for person in document["annotations"]:
        person["weight"] = SET_WEIGHTS[sets[person["image_id"]]] * min(1, person["num_keypoints"] / 8 + 0.1)
        people[person["image_id"]].append(person)
    with Path(__file__).with_name("model_labels.csv").open() as table:
        for row in csv.DictReader(table):
            name, box = row["photo"], np.array(row["box"].split(), float)
            if name not in images:
                images[name] = {"id": name, "file_name": str(stanford.resolve() / name), "width": 500, "height": 400}
            image = images[name]["id"]
            same = (p for p in people[image] if box_iou(box, np.cumsum(np.reshape(p["bbox"], (2, 2)), 0).ravel()) > 0.9)
            if (person := next(same, None)) is None:
                person = {"image_id": image, "bbox": [*box[:2], *(box[2:] - box[:2])], "weight": BOX_WEIGHT}
                document["annotations"].append(person)
            person["person"] = row["person"] == "yes"
            person |= {"age": row["age"] or None, "rest": row["rest"] or None, "build": BUILDS.get(row["build"])}
            person["weight"] *= np.prod([RARE.get(row[key], 1) for key in ("age", "build", "person")])
    return document | {"images": list(images.values())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("keypoints", type=Path)
    parser.add_argument("stanford", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.out.write_text(json.dumps(add_labels(json.loads(arguments.keypoints.read_text()), arguments.stanford)))
