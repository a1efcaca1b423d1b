"""`crowdmesh train`"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from crowdmesh.cli.console import say, with_progress
from crowdmesh.cli.options import option
from crowdmesh.errors import CrowdmeshError, InputError

_DATA, _NETWORK, _RUN = "What to learn from", "Relation network", "Run"
_PEOPLE = "A COCO keypoint file, to train the person network in place of the relation network. May be repeated."
_INIT = "Start from these weights and their architecture, or from `shipped`."


def check_learning(work: str, learning_rate: float | None) -> None:
    if learning_rate is not None and not 0 < learning_rate < 1:
        raise InputError("learning rate", f"{learning_rate:g} is not between 0 and 1")
    if not find_spec("torch"):
        raise CrowdmeshError(f"{work} needs the torch extra: in the checkout, pip install '.[torch]'")


def _number(panel: str, least: int, text: str) -> Any:
    return Option(min=least, metavar="N", help=text, rich_help_panel=panel)


def train(
    out: Annotated[Path, option(None, "OUT", "Folder for the weights, the checkpoint and the curves.", "--out", "-o")],
    mocap: Annotated[Path | None, option(_DATA, "FOLDER", "BVH files, to simulate crowds from.")] = None,
    pictures: Annotated[int, _number(_DATA, 0, "Crowds to paint from --mocap, for --people or --images.")] = 1500,
    labels: Annotated[list[Path] | None, option(_DATA, "FOLDER", "From `crowdmesh annotate`. May be repeated.")] = None,
    people: Annotated[list[Path] | None, option(_DATA, "FILE", _PEOPLE)] = None,
    mix: Annotated[str | None, option(_DATA, "LIST", "Weights, such as 3,1: the mocap's, then the others'.")] = None,
    reasoning: Annotated[
        Literal["hypergraph", "transformer", "individual"] | None,
        option(_NETWORK, "KIND", "hypergraph (the default), transformer or individual."),
    ] = None,
    scales: Annotated[str | None, option(_NETWORK, "LIST", "The sizes of groups; 1,3,5 by default.")] = None,
    rounds: Annotated[int | None, _number(_NETWORK, 1, "Rounds of messages; 2 by default.")] = None,
    body: Annotated[Path | None, option(_NETWORK, "FILE", "Your SMPL model, in place of the mannequin.")] = None,
    images: Annotated[
        bool, option(_NETWORK, " ", "Put the person network's feature in each node.", "--images")
    ] = False,
    init: Annotated[Path | None, option(_RUN, "FILE", _INIT)] = None,
    steps: Annotated[int | None, _number(_RUN, 1, "Updates of the weights; 30000, or 13000 with --people.")] = None,
    batch: Annotated[int | None, _number(_RUN, 1, "A step and process: 64 crowds, or 40 with --people.")] = None,
    learning_rate: Annotated[
        float | None, option(_RUN, "RATE", "At its peak: 0.0015. With --people 0.001, or 0.0003 from --init.")
    ] = None,
    seed: Annotated[int, _number(_RUN, 0, "Of everything that is random.")] = 0,
    device: Annotated[str, option(_RUN, "NAME", "auto (the default), cpu or cuda.")] = "auto",
) -> None:
    """Train the relation network, or the person network (torch extra). The same command again resumes a stopped run."""
    check_learning("training", learning_rate)
    from crowdmesh.perception.person.weights import SHIPPED_PERSON_WEIGHTS
    from crowdmesh.relation.architecture import SHIPPED_WEIGHTS, Architecture, load_network
    from crowdmesh.scene.records import IMAGE_FEATURE_SIZE
    from crowdmesh.training.descent import CURVES_FILE, WEIGHTS_FILE
    from crowdmesh.training.loop import Settings
    from crowdmesh.training.person.loop import TUNING_RATE, PersonSettings
    from crowdmesh.training.run import Data, train_person, train_relation

    if init == Path("shipped") and not init.is_file():
        init = SHIPPED_PERSON_WEIGHTS if people else SHIPPED_WEIGHTS
    data = Data(mocap, pictures, people or labels or (), _parse_mix(mix) if mix else ())
    if people:
        if unused := _given(labels=labels, reasoning=reasoning, scales=scales, rounds=rounds, body=body, images=images):
            raise InputError(next(iter(unused)), "is for the relation network, and --people trains the person network")
        rate = learning_rate or (TUNING_RATE if init else None)
        chosen = PersonSettings(seed=seed, **_given(steps=steps, batch=batch, learning_rate=rate))
        history = train_person(data, chosen, init, out, device, _progress)
    else:
        start = load_network(init) if init else None
        architecture = start.architecture if start else Architecture()
        # Without --images the feature's layer would go stale while the rest learns.
        architecture = replace(architecture, appearance_size=IMAGE_FEATURE_SIZE * images)
        given = _given(reasoning=reasoning, scales=scales and _parse_scales(scales), rounds=rounds)
        run = _given(steps=steps, crowds=batch, learning_rate=learning_rate)
        settings = Settings(replace(architecture, **given), seed=seed, **run)
        history = train_relation(data, settings, start, body, out, device, _progress)
    if _is_first_process():
        done = f"loss {history[-1]['total']:.3f} after {history[-1]['step']} steps"
        say(f"{out / WEIGHTS_FILE}: {done}; see {out / CURVES_FILE}")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def _parse_mix(text: str) -> list[float]:
    try:
        return [float(weight) for weight in text.split(",")]
    except ValueError:
        raise InputError("mix", f"{text!r} is not a list of weights, such as 3,1") from None


def _parse_scales(text: str) -> tuple[int, ...]:
    from crowdmesh.relation.architecture import NEIGHBOURS

    sizes = {size.strip() for size in text.split(",")}
    if not sizes <= {str(size) for size in range(1, NEIGHBOURS + 1)}:
        raise InputError("scales", f"{text!r} is not a list of sizes from 1 to {NEIGHBOURS}, such as 1,3,5")
    return tuple(sorted(map(int, sizes)))


def _is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _progress(items: Sequence[Any], title: str) -> Iterable[Any]:
    return with_progress(items, len(items), title) if _is_first_process() else items
