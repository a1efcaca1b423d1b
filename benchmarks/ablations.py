"""The hypergraph paper's ablations, each trained from nothing for the same steps on the same crowds.

    python benchmarks/ablations.py MOCAP LABELS HELD_OUT_LABELS -o runs/ablations [--shelf FOLDER] [--steps 6000]

The labels are results of `crowdmesh annotate`. Every eighth motion clip is held out for the simulated and the painted
test. With OMP_NUM_THREADS=1, `--jobs` trains so many variants at once. A stopped run goes on where it was.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.evaluation import evaluate
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.relation.architecture import Architecture, load_network
from crowdmesh.scene.records import IMAGE_FEATURE_SIZE
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import mixed, simulated
from crowdmesh.training.datasets import labelled_dataset, painted_dataset
from crowdmesh.training.descent import WEIGHTS_FILE
from crowdmesh.training.loop import Settings, train
from crowdmesh.training.validation import validate

REASONINGS = ("individual", "transformer", "hypergraph")
VARIANTS = {
    **{name: Architecture(name) for name in REASONINGS},
    **{f"{name}-image": Architecture(name, appearance_size=IMAGE_FEATURE_SIZE) for name in REASONINGS},
    "hypergraph-1": Architecture(scales=(1,)),
    **{f"hypergraph-rounds-{rounds}": Architecture(rounds=rounds) for rounds in (1, 3, 4, 5)},
}
SHARES = {"simulated": 0.7, "painted": 0.1, "labelled": 0.2}
HELD_OUT_EVERY = 8
TEST_CROWDS, PICTURES, TEST_PICTURES = 2000, 1000, 200


def score_real(weights, folder, out):
    """The whole product on a set of keypoint files, one for each camera."""
    for keypoints in sorted((folder / "keypoints").glob("*.json")):
        options = ["--keypoints", keypoints, "--camera", folder / "cameras" / keypoints.name, "--weights", weights]
        options += ["--ground", "none", "--outputs", "scene", "-o", out]
        subprocess.run([sys.executable, "-m", "crowdmesh", "reconstruct", *options], check=True, stdout=sys.stderr)
    figures = evaluate(out, folder / "truth.json")
    return {name: figures[name] for name in ("mpjpe_mm", "pa_mpjpe_mm")}


def measure(name):
    """As in the paper, the network is told nothing of the ground."""
    folder, model = arguments.out / name, mannequin()
    train(lambda *draw: replace(source(*draw), ground=None), model, Settings(VARIANTS[name], arguments.steps), folder)
    network = load_network(folder / WEIGHTS_FILE)
    figures = {test: validate(network, batch, model) for test, batch in tests.items()}
    if arguments.shelf:
        figures["shelf"] = score_real(folder / WEIGHTS_FILE, arguments.shelf, folder / "real")
    rounded = {test: {key: round(value, 1) for key, value in row.items()} for test, row in figures.items()}
    print(json.dumps({"variant": name} | rounded), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for folder in ("mocap", "labels", "held_out_labels"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--shelf", type=Path, help="a real set with keypoints/, cameras/ and truth.json")
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS)[:6], metavar="NAME")
    arguments = parser.parse_args()

    files, reader, rng = mocap_files(arguments.mocap), load_person_network(), np.random.default_rng(0)
    unseen = Repertoire.build(mannequin(), files[::HELD_OUT_EVERY], rng)
    known = Repertoire.build(mannequin(), sorted(set(files) - set(files[::HELD_OUT_EVERY])), rng)
    sources = {
        "simulated": simulated(known),
        "painted": painted_dataset(known, PICTURES, reader, seed=0).source(exact=True),
        "labelled": labelled_dataset(arguments.labels, reader).source(exact=False),
    }
    source = mixed([sources[name] for name in SHARES], list(SHARES.values()))
    tests = {
        "simulated": simulated(unseen)(TEST_CROWDS, rng),
        "painted": painted_dataset(unseen, TEST_PICTURES, reader, seed=1).source(exact=True)(TEST_CROWDS, rng),
        "photos": labelled_dataset(arguments.held_out_labels, reader).source(exact=False)(TEST_CROWDS, rng),
    }
    with multiprocessing.get_context("fork").Pool(arguments.jobs) as pool:
        pool.map(measure, arguments.variants, chunksize=1)
