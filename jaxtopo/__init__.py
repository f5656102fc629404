"""Problems whose answers live on curved spaces: a network proposes, and a solver refines."""

from jaxtopo import spaces, xray
from jaxtopo.inverse import (
    Inverse,
    Refined,
    learn_inverse,
    learn_inverse_from_simulator,
    load,
    predict,
    refine,
    save,
)
from jaxtopo.nets import MLP
from jaxtopo.status import Status

__all__ = [
    "MLP",
    "Inverse",
    "Refined",
    "Status",
    "learn_inverse",
    "learn_inverse_from_simulator",
    "load",
    "predict",
    "refine",
    "save",
    "spaces",
    "xray",
]
