import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxtopo import MLP
from jaxtopo.train import train

KEY = jax.random.key(0)


def climb(steps, peak, **options):
    """Raise one weight by 1 a step, with the validation loss lowest at `peak`."""
    losses = (lambda weight, key: -weight, lambda weight: (weight - peak) ** 2)
    return train(*losses, jnp.zeros(()), KEY, steps=steps, optimizer=optax.sgd(1.0), **options)


def test_it_returns_the_best_weights_not_the_last():
    best, history = climb(100, peak=40)
    assert best == 40
    assert history.validation[-1] == 60**2


def test_it_takes_exactly_the_steps_asked_for():
    best, history = climb(103, peak=1000)
    assert best == history.steps[-1] == 103


def test_every_step_has_its_own_key():
    def loss(weight, key):
        return weight * jax.random.normal(key)

    history = train(loss, jnp.abs, jnp.ones(()), KEY, steps=50, optimizer=optax.sgd(0.0))[1]
    assert len(np.unique(history.training)) == 50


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


@pytest.mark.parametrize("options", [{"depth": 2}, {"width": 0}, {"activation": "x"}])
def test_mlp_refuses_bad_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MLP(2, **options)
