import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from crowdmesh.body.model import mannequin
from crowdmesh.errors import InputError
from crowdmesh.relation.architecture import Architecture, load_network
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.simulation.observing import crowd_mates
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training import descent
from crowdmesh.training.batches import simulated
from crowdmesh.training.descent import CHECKPOINT_FILE, WEIGHTS_FILE
from crowdmesh.training.loop import Settings, train
from crowdmesh.training.losses import crowd_loss
from crowdmesh.training.validation import validate

MODEL = mannequin()
SMALL = Settings(Architecture(width=48, node_width=16, blocks=1, rounds=1), steps=100, crowds=12, learning_rate=6e-3)
TINY = Settings(Architecture("individual", width=4, node_width=4, blocks=0), steps=52, crowds=2)


@pytest.fixture(scope="module")
def source():
    return simulated(Repertoire.build(MODEL, [], np.random.default_rng(0)))


def noting(taken):
    return lambda steps, _: taken.extend(steps) or steps


def test_training_lowers_the_error_on_unseen_crowds(source, tmp_path):
    test, errors = source(60, np.random.default_rng(99)), []
    for steps in (1, 100):
        train(source, MODEL, replace(SMALL, steps=steps), tmp_path / str(steps))
        errors.append(validate(load_network(tmp_path / str(steps) / WEIGHTS_FILE), test, MODEL)["mpjpe_mm"])
    assert errors[1] < 0.7 * errors[0]


def test_an_interrupted_run_ends_as_an_unbroken_one_and_keeps_to_its_settings(source, tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "_CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(descent, "_LOG_STEPS", 2)
    settings, resumed_at = replace(SMALL, steps=6), []

    def interrupt(steps, _):
        yield from steps[:5]
        raise KeyboardInterrupt

    whole = train(source, MODEL, settings, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(source, MODEL, settings, tmp_path / "broken", progress=interrupt)
    with pytest.raises(InputError, match="seed = 0"):
        train(source, MODEL, replace(settings, seed=1), tmp_path / "broken")
    assert train(source, MODEL, settings, tmp_path / "broken", progress=noting(resumed_at)) == whole
    assert resumed_at == [5, 6]
    first, second = (load_network(tmp_path / name / WEIGHTS_FILE).weights for name in ("whole", "broken"))
    assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_of_an_older_format_resumes(source, tmp_path, version):
    """The file is this run, stopped after 50 steps."""
    shutil.copy(Path(__file__).with_name(f"checkpoint_format_{version}.safetensors"), tmp_path / CHECKPOINT_FILE)
    steps = []
    history = train(source, MODEL, TINY, tmp_path, progress=noting(steps))
    assert steps == [51, 52]
    assert [row["step"] for row in history] == [50, 52]
    assert load_network(tmp_path / WEIGHTS_FILE).weights["output.bias"].std() > 0.01


def test_a_damaged_checkpoint_is_named(source, tmp_path):
    (tmp_path / CHECKPOINT_FILE).write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be resumed"):
        train(source, MODEL, TINY, tmp_path)


def crowd_gradient(heights, levels):
    roots = torch.tensor([[x, -height, 8.0] for x, height in enumerate(heights)], requires_grad=True)
    neighbours = Neighbours(*map(torch.from_numpy, crowd_mates(np.zeros(len(heights), int))))
    crowd_loss(roots, torch.tensor([[0, -1.0, 0]] * len(heights)), torch.tensor(levels), neighbours).backward()
    return roots.grad.numpy()


def test_the_crowd_loss_moves_a_floating_person_down_to_the_others():
    descent = -crowd_gradient([0, 0, 0, 1.0], [0.0] * 4)
    assert descent[3, 1] > 0.01
    assert (descent[:3, 1] < 0).all()
    np.testing.assert_array_equal(descent[:, ::2], 0)


def test_the_crowd_loss_leaves_people_on_their_own_levels():
    np.testing.assert_allclose(crowd_gradient([0, 0, 1.0, 1.0], [0, 0, 1.0, 1.0]), 0, atol=1e-6)
