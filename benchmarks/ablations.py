"""The hypergraph paper's ablations, each trained for the same steps on the same crowds.

    python benchmarks/ablations.py MOCAP_FOLDER -o runs/ablations [--shelf FOLDER] [--steps 2000] [--variants NAME ...]

Every eighth motion clip is held out for the simulated test. A stopped run goes on where it was.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.evaluation import evaluate
from crowdmesh.relation.architecture import Architecture, load_network
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import simulated
from crowdmesh.training.loop import WEIGHTS_FILE, Settings, train
from crowdmesh.training.validation import validate

VARIANTS = {
    "individual": Architecture("individual"),
    "hypergraph-135": Architecture(),
    "transformer": Architecture("transformer"),
    "hypergraph-1": Architecture(scales=(1,)),
    **{f"hypergraph-135-rounds-{rounds}": Architecture(rounds=rounds) for rounds in (1, 3, 4, 5)},
}
HELD_OUT_EVERY = 8
TEST_CROWDS = 2000


def score_real(weights, folder, out):
    """The whole product on a set of keypoint files, one for each camera."""
    for keypoints in sorted((folder / "keypoints").glob("*.json")):
        options = ["--keypoints", keypoints, "--camera", folder / "cameras" / keypoints.name, "--weights", weights]
        options += ["--ground", "none", "--outputs", "scene", "-o", out]
        subprocess.run([sys.executable, "-m", "crowdmesh", "reconstruct", *options], check=True, stdout=sys.stderr)
    figures = evaluate(out, folder / "truth.json")
    return {f"real_{name}": figures[name] for name in ("mpjpe_mm", "pa_mpjpe_mm")}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--shelf", type=Path, help="a real set with keypoints/, cameras/ and truth.json")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="NAME")
    arguments = parser.parse_args()

    model, files = mannequin(), mocap_files(arguments.mocap)
    held_out = files[::HELD_OUT_EVERY]
    crowds = simulated(Repertoire.build(model, sorted(set(files) - set(held_out)), np.random.default_rng(0)))

    def source(count, rng):
        """As in the paper, the network is told nothing of the ground."""
        return replace(crowds(count, rng), ground=None)

    test = simulated(Repertoire.build(model, held_out, np.random.default_rng(1)))(TEST_CROWDS, np.random.default_rng(2))
    for name in arguments.variants:
        folder = arguments.out / name
        train(source, model, Settings(VARIANTS[name], arguments.steps), folder)
        figures = validate(load_network(folder / WEIGHTS_FILE), test, model)
        if arguments.shelf:
            figures |= score_real(folder / WEIGHTS_FILE, arguments.shelf, folder / "real")
        print(json.dumps({"variant": name} | {key: round(value, 1) for key, value in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
