"""Fit the weights that turn BlazePose's evidence into confidences, on painted crowds, and print them.

python scripts/calibrate_keypoints.py MOCAP_FOLDER
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import ON_LEGS
from crowdmesh.perception.keypoints import merging, observe
from crowdmesh.perception.keypoints.skeletons import similarity
from crowdmesh.photo import open_photo
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.observing import detected_boxes
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.rehearsal import painted_crowd

PICTURES = 150


def samples(crowd, rng):
    """The evidence and the true similarity of keypoints that are in view, and of all legs."""
    camera, sightings = crowd.camera, crowd.sightings
    boxes = detected_boxes(crowd.truth, sightings, rng) * camera.fx + (camera.cx, camera.cy) * 2
    with patch.object(merging, "evidence", wraps=merging.evidence) as spy:
        observe(open_photo(crowd.pixels), boxes, np.ones(len(boxes)))
    for call in spy.call_args_list:
        *_, keypoints, box = call.args
        person = abs(boxes - box).sum(axis=1).argmin()
        in_view = sightings.in_frame[person] & ~sightings.hidden[person]
        target = similarity(keypoints, camera.project(crowd.truth.keypoints[person]), box) * in_view
        yield np.c_[merging.evidence(*call.args), target][in_view | ON_LEGS]


def logistic_weights(inputs, targets):
    weights = np.zeros(inputs.shape[1])
    for _ in range(10):
        chance = 1 / (1 + np.exp(-inputs @ weights))
        weights += np.linalg.solve(inputs.T * (chance * (1 - chance)) @ inputs, inputs.T @ (targets - chance))
    return weights


if __name__ == "__main__":
    rng = np.random.default_rng(7)
    repertoire = Repertoire.build(mannequin(), mocap_files(Path(sys.argv[1])), rng)
    table = np.concatenate([rows for _ in range(PICTURES) for rows in samples(painted_crowd(repertoire, rng), rng)])
    print(logistic_weights(table[:, :-1], table[:, -1]).round(1).tolist())
