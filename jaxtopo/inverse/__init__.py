"""Inverse problems on any space: learn a proposal, then refine it on the data."""

from jaxtopo.inverse.files import load, save
from jaxtopo.inverse.learning import learn_inverse, learn_inverse_from_simulator
from jaxtopo.inverse.model import Inverse, predict
from jaxtopo.inverse.refinement import Refined, refine

__all__ = [
    "Inverse",
    "Refined",
    "learn_inverse",
    "learn_inverse_from_simulator",
    "load",
    "predict",
    "refine",
    "save",
]
