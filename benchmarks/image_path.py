"""Does the image path learn from pixels? Painted crowds of held-out motion, with every keypoint withheld.

    python benchmarks/image_path.py MOCAP_FOLDER -o runs/images [--pictures 400] [--crop 96] [--steps 240]

The ResNet-50 is frozen. One control is the same training with all features zero. The other gives the trained
network the wrong people's crops.
"""

import argparse
import json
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
    parser.add_argument("--steps", type=int, default=240, help="on single people; a third as many on crowds follow")
    arguments = parser.parse_args()

    model, files, out = mannequin(), mocap_files(arguments.mocap), arguments.out
    held_out = files[::HELD_OUT_EVERY]
    splits = [(sorted(set(files) - set(held_out)), arguments.pictures), (held_out, arguments.pictures // 4)]
    start = starting_network(Architecture(width=192, blocks=1), 0, None, ("microsoft/resnet-50", arguments.crop), False)
    seen, test = (
        painted_album(Repertoire.build(model, clips, np.random.default_rng(seed)), pictures, out / "painted", seed)
        for seed, (clips, pictures) in enumerate(splits)
    )
    head = replace(start, weights={name: part for name, part in start.weights.items() if "backbone" not in name})

    def run(name, album, network):
        for stage, alone, crowds, steps in (
            ("alone", True, 32, arguments.steps),
            ("crowds", False, 8, arguments.steps // 3),
        ):
            folder, data = out / f"{name}-{stage}", f"{len(album.truth)} people at {arguments.crop} px"
            settings = Settings(start.architecture, steps, crowds, data=data)
            train(browsing(album, arguments.crop, alone), model, settings, folder, network)
            network = load_network(folder / WEIGHTS_FILE)
        return network

    def show(name, network, features):
        figures = {key: round(float(value), 1) for key, value in errors(network, test, features).items()}
        print(json.dumps({"input": name, **figures}), flush=True)

    def features(album, split):
        cached = out / f"features-{split}-{splits[split][1]}-{arguments.crop}.npy"
        if not cached.exists():
            np.save(cached, crop_features(start, album.crops))
        return np.load(cached)

    learned, unseen = features(seen, 0), features(test, 1)
    print(json.dumps({"people": len(seen.truth), "held_out": len(test.truth)}), flush=True)
    show("boxes alone", run("boxes", replace(seen, features=0 * learned), head), 0 * unseen)
    network = run("frozen", replace(seen, features=learned), head)
    show("pixels", network, unseen)
    show("other people's pixels", network, np.random.default_rng(0).permutation(unseen))


if __name__ == "__main__":
    main()
