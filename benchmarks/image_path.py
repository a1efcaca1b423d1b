"""Does the image path learn from pixels? Painted crowds of held-out motion, with every keypoint withheld.

    python benchmarks/image_path.py MOCAP_FOLDER -o runs/images [--pictures 400] [--crop 96]

The ResNet-50 is frozen. The control is the same training with all features zero: it has only the boxes to go by.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.evaluation.metrics import aligned_joint_error, joint_error
from crowdmesh.relation.architecture import Architecture, load_network
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import predict
from crowdmesh.relation.views import view_people
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.observing import PLANE_CAMERA
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.album import browsing, painted_album
from crowdmesh.training.appearance import crop_features
from crowdmesh.training.loop import WEIGHTS_FILE, Settings, train
from crowdmesh.training.starting import starting_network

HELD_OUT_EVERY = 8
LIMB_JOINTS = slice(5, 17)


def errors(network, album, features):
    truth, model = album.truth, mannequin()
    views = view_people(
        replace(album.observations, confidence=0 * album.observations.confidence), PLANE_CAMERA, truth.frame
    )
    found = predict(network, views, Neighbours(album.neighbourhoods.clip(0), album.neighbourhoods >= 0), features)
    root = views.camera_from_view @ found.root
    joints = model.posed(articulation(model).rotations(root, found.angles), found.shape).keypoints()
    pair = [
        points[:, LIMB_JOINTS]
        for points in (truth.keypoints - truth.pelvis[:, None], joints * truth.height[:, None, None])
    ]
    turn = np.degrees(np.arccos(((np.sum(root * truth.root, axis=(1, 2)) - 1) / 2).clip(-1, 1)))
    return {
        "mpjpe_mm": 1000 * joint_error(*pair).mean(),
        "pa_mpjpe_mm": 1000 * aligned_joint_error(*pair).mean(),
        "median_turn_degrees": np.median(turn),
        "stance_right_percent": 100 * np.mean((found.seated_logit > 0) == truth.seated),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--pictures", type=int, default=400)
    parser.add_argument("--crop", type=int, default=96)
    parser.add_argument("--steps", type=int, default=250, help="on single people, and again on crowds")
    arguments = parser.parse_args()

    model, files, out = mannequin(), mocap_files(arguments.mocap), arguments.out
    held_out = files[::HELD_OUT_EVERY]
    splits = [(sorted(set(files) - set(held_out)), arguments.pictures), (held_out, arguments.pictures // 8)]
    start = starting_network(Architecture(width=192, blocks=1), 0, None, ("microsoft/resnet-50", arguments.crop), False)
    albums = []
    for seed, (clips, pictures) in enumerate(splits):
        album = painted_album(
            Repertoire.build(model, clips, np.random.default_rng(seed)), pictures, out / "painted", seed
        )
        cached = out / f"features-{seed}-{pictures}-{arguments.crop}.npy"
        if not cached.exists():
            np.save(cached, crop_features(start, album.crops))
        albums.append(replace(album, features=np.load(cached)))
        print(json.dumps({"people": len(album.truth), "cpu_seconds": round(time.process_time())}), flush=True)

    seen, test = albums
    head = replace(start, weights={name: part for name, part in start.weights.items() if "backbone" not in name})
    for name, gain in (("pixels", 1), ("boxes alone", 0)):
        album, network = replace(seen, features=seen.features * gain), head
        for stage, alone, crowds in (("single people", True, 64), ("crowds", False, 16)):
            folder = out / f"{name} {stage} {arguments.steps}".replace(" ", "-")
            settings = Settings(
                start.architecture, arguments.steps, crowds, data=f"{len(album.truth)} {arguments.crop}"
            )
            train(browsing(album, arguments.crop, alone), model, settings, folder, network)
            network = load_network(folder / WEIGHTS_FILE)
        figures = errors(network, test, test.features * gain)
        print(json.dumps({"input": name} | {key: round(float(value), 1) for key, value in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
