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

_DATA, _NETWORK, _IMAGES, _RUN = "What to learn from", "Network", "Image path", "Run"
_PICTURES = "Crowds to paint, to learn the keypoint model's errors from, or with --images to look at."
_RESNET = "microsoft/resnet-50"


def check_learning(work: str, learning_rate: float) -> None:
    if not 0 < learning_rate < 1:
        raise InputError("learning rate", f"{learning_rate:g} is not between 0 and 1")
    if not find_spec("torch"):
        raise CrowdmeshError(f"{work} needs the torch extra: in the checkout, pip install '.[torch]'")


def _number(panel: str, least: int, text: str) -> Any:
    return Option(min=least, metavar="N", help=text, rich_help_panel=panel)


def train(
    out: Annotated[Path, option(None, "OUT", "Folder for the weights, the checkpoint and the curves.", "--out", "-o")],
    mocap: Annotated[Path | None, option(_DATA, "FOLDER", "BVH files, to simulate crowds from.")] = None,
    pictures: Annotated[int, _number(_DATA, 0, _PICTURES)] = 1500,
    labels: Annotated[list[Path] | None, option(_DATA, "FOLDER", "From `crowdmesh annotate`. May be repeated.")] = None,
    mix: Annotated[str | None, option(_DATA, "LIST", "Weights, such as 3,1: the mocap's, then the labels'.")] = None,
    reasoning: Annotated[
        Literal["hypergraph", "transformer", "individual"] | None,
        option(_NETWORK, "KIND", "hypergraph (the default), transformer or individual."),
    ] = None,
    scales: Annotated[str | None, option(_NETWORK, "LIST", "The sizes of groups; 1,3,5 by default.")] = None,
    rounds: Annotated[int | None, _number(_NETWORK, 1, "Rounds of messages; 2 by default.")] = None,
    init: Annotated[Path | None, option(_NETWORK, "FILE", "Start from these weights and their architecture.")] = None,
    body: Annotated[Path | None, option(_NETWORK, "FILE", "Your SMPL model, in place of the mannequin.")] = None,
    images: Annotated[
        bool, option(_IMAGES, " ", "Give each person a ResNet feature of their crop.", "--images")
    ] = False,
    backbone: Annotated[str | None, option(_IMAGES, "NAME", f"A hub name or folder; {_RESNET} by default.")] = None,
    crop: Annotated[int | None, _number(_IMAGES, 32, "The side of a crop in pixels; 224 by default.")] = None,
    freeze: Annotated[int, _number(_IMAGES, 0, "How many of the ResNet's 4 stages stay as they are.")] = 0,
    pretrain: Annotated[int | None, _number(_IMAGES, 0, "Steps on single people first; as --steps by default.")] = None,
    steps: Annotated[int, _number(_RUN, 1, "Updates of the weights.")] = 30_000,
    batch: Annotated[int | None, _number(_RUN, 1, "Crowds a step and process; 64, or 8 with images.")] = None,
    learning_rate: Annotated[float, Option(metavar="RATE", help="At its peak.", rich_help_panel=_RUN)] = 1.5e-3,
    seed: Annotated[int, _number(_RUN, 0, "Of everything that is random.")] = 0,
    device: Annotated[str, option(_RUN, "NAME", "auto (the default), cpu or cuda.")] = "auto",
) -> None:
    """Train the relation network (torch extra). The same command again resumes a stopped run."""
    check_learning("training", learning_rate)
    from crowdmesh.relation.architecture import Architecture, load_network
    from crowdmesh.training.course import CURVES_FILE, Course, run_course
    from crowdmesh.training.crops import CROP_PX
    from crowdmesh.training.loop import WEIGHTS_FILE, Settings

    start = load_network(init) if init else None
    architecture = start.architecture if start else Architecture()
    sees, adds_backbone = images or bool(architecture.appearance_size), images and not architecture.appearance_size
    if (backbone or crop) and not adds_backbone:
        raise InputError("backbone and crop", "they need --images, and no ResNet in the --init weights")
    if (freeze or pretrain) and not sees:
        raise InputError("freeze and pretrain", "they need --images")
    if crop and crop > CROP_PX:
        raise InputError("crop", f"crops are kept at {CROP_PX} pixels, so cannot be larger")
    course = Course(
        mocap=mocap,
        pictures=pictures,
        labels=labels or (),
        mix=_parse_mix(mix) if mix else (),
        init=start,
        backbone=(backbone or _RESNET, crop or CROP_PX) if adds_backbone else None,
        pretraining_steps=steps * adds_backbone if pretrain is None else pretrain,
        body=body,
    )
    given: dict[str, Any] = {"reasoning": reasoning, "scales": scales and _parse_scales(scales), "rounds": rounds}
    architecture = replace(architecture, **{name: value for name, value in given.items() if value})
    settings = Settings(architecture, steps, batch or (8 if sees else 64), learning_rate, seed, frozen_stages=freeze)
    history = run_course(course, settings, out, device, _progress)
    if _is_first_process():
        say(f"{out / WEIGHTS_FILE}: loss {history[-1]['total']:.3f} after {steps} steps; see {out / CURVES_FILE}")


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
