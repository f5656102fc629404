import jax
import pytest

import jaxtopo as jt
from tests.inverse.problem import SPACE, forward


@pytest.fixture(scope="session")
def inverse():
    return jt.learn_inverse(forward, SPACE, noise=0.01, steps=600, key=jax.random.key(1))


@pytest.fixture(scope="session")
def examples():
    points = SPACE.sample(jax.random.key(2), (1000,))
    return points, jax.vmap(forward)(points)
