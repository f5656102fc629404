from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxtopo import MLP
from jaxtopo.checkpoint import Checkpoint
from jaxtopo.train import train

KEY, START = jax.random.key(0), {"params": jnp.zeros(())}


def climb(steps, peak, **options):
    """Raise one weight by 1 a step, with the validation loss lowest at `peak`."""
    losses = (lambda now, key: (-now["params"], {}), lambda now: (now["params"] - peak) ** 2)
    best, history = train(*losses, START, KEY, steps=steps, optimizer=optax.sgd(1.0), **options)
    return best["params"], history


def test_it_returns_the_best_weights_not_the_last():
    best, history = climb(100, peak=40)
    assert best == 40
    assert history.validation[-1] == 60**2


def test_it_takes_exactly_the_steps_asked_for():
    best, history = climb(103, peak=1000)
    assert best == history.steps[-1] == 103


def test_every_step_has_its_own_key():
    losses = lambda now, key: (jax.random.normal(key), {}), lambda now: now["params"]
    assert len(np.unique(train(*losses, START, KEY, steps=50)[1].training)) == 50


def test_it_stops_when_patience_runs_out():
    best, history = climb(100, peak=40, patience=3)
    assert (best, history.steps[-1]) == (40, 46)


def descend(optimizer, target=3.0, **options):
    def loss(now, key):
        return jnp.sum((now["params"] - target - 0.01 * jax.random.normal(key)) ** 2), {}

    start, options = {"params": jnp.zeros(2)}, {"steps": 100} | options
    return train(loss, lambda now: loss(now, KEY)[0], start, KEY, optimizer=optimizer, **options)


def test_an_optimiser_that_needs_the_loss_gets_it():
    np.testing.assert_allclose(descend(optax.lbfgs())[0]["params"], 3, atol=0.05)


@pytest.mark.parametrize(
    "optimizer",
    [optax.noisy_sgd(0.1, key=1), optax.adam(0.1, mu_dtype=jnp.bfloat16)],
    ids=["a random key", "bfloat16"],
)
def test_an_interrupted_run_resumes_to_the_same_bits(optimizer, monkeypatch):
    writes = []

    def write_then_die(self, state, write=Checkpoint.write):
        write(self, state)
        writes.append(state)
        if len(writes) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write", write_then_die)
    monkeypatch.setattr(Checkpoint, "due", True)
    with pytest.raises(KeyboardInterrupt):
        descend(optimizer, checkpoint="run")
    chex.assert_trees_all_equal(descend(optimizer, checkpoint="run"), descend(optimizer))
    # One at the start, one for each of 50 checks and one at the end: nothing was done twice.
    assert len(writes) == 52


@pytest.mark.parametrize(
    "change",
    [
        {"optimizer": optax.sgd(0.2)},
        {"optimizer": optax.adam(0.1)},
        {"target": 3.1},
        {"steps": 99},
        {"identity": 1.0},
    ],
    ids=["rate", "optimiser", "loss", "steps", "examples"],
)
def test_the_checkpoint_of_another_run_is_refused_and_kept(change):
    descend(optax.sgd(0.1), checkpoint="run")
    before = Path("run").read_bytes()
    with pytest.raises(ValueError, match="checkpoint of a run with other"):
        descend(**{"optimizer": optax.sgd(0.1), "checkpoint": "run"} | change)
    assert Path("run").read_bytes() == before


def test_a_file_that_is_no_checkpoint_is_never_replaced():
    Path("notes").write_text("precious")
    with pytest.raises(ValueError, match="notes is truncated, or is not a saved model"):
        descend(optax.sgd(0.1), checkpoint="notes")
    assert Path("notes").read_text() == "precious"


@pytest.mark.parametrize("progress", [True, False])
def test_progress_switch(capsys, progress):
    climb(10, peak=3, progress=progress)
    assert ("10/10" in capsys.readouterr().err) == progress


def test_a_loss_that_is_not_finite_is_named():
    with pytest.raises(FloatingPointError, match="not finite by step"):
        climb(10, peak=np.nan)


@pytest.mark.parametrize("residual", [True, False])
def test_mlp_has_the_stated_layers(residual):
    network = MLP(2, width=8, depth=3, activation="relu", residual=residual)
    weights = network.init(KEY, jnp.ones(5))
    assert sum(leaf.size for leaf in jax.tree.leaves(weights)) == 6 * 8 + 2 * 9 * 8 + 9 * 2


@pytest.mark.parametrize(
    "options", [{"depth": 2}, {"width": 0}, {"activation": "x"}, {"dropout": 1.0}]
)
def test_mlp_refuses_bad_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MLP(2, **options)
