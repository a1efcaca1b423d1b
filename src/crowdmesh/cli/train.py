"""`crowdmesh train`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from crowdmesh.errors import InputError


def train(
    out: Annotated[Path, Option("--out", "-o", help="Folder for the weights, the checkpoint and the curves.")],
    mocap: Annotated[Path | None, Option(help="Folder of BVH files to simulate crowds from.")] = None,
    pictures: Annotated[int, Option(min=0, help="Painted crowds to learn the keypoint model's errors from.")] = 1500,
    steps: Annotated[int, Option(min=1)] = 30_000,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train the relation network. The same command again resumes a stopped run."""
    import numpy as np

    from crowdmesh.body.model import mannequin
    from crowdmesh.simulation.mocap import mocap_files
    from crowdmesh.simulation.repertoire import Repertoire
    from crowdmesh.training import loop
    from crowdmesh.training.batches import simulated
    from crowdmesh.training.rehearsal import learn_imitator

    if mocap is None:
        raise InputError("train", "give --mocap")
    repertoire = Repertoire.build(mannequin(), mocap_files(mocap), np.random.default_rng(seed))
    imitator = learn_imitator(repertoire, pictures, out / "rehearsal", seed) if pictures else None
    loop.train(simulated(repertoire, imitator), mannequin(), loop.Settings(steps=steps, seed=seed), out)
