"""Problems whose answers live on curved spaces: a network proposes, and a solver refines."""

from jaxtopo import spaces, xray
from jaxtopo.inverse import (
    Evaluation,
    Finding,
    Inverse,
    Posterior,
    Refined,
    TopologyReport,
    check_topology,
    evaluate,
    learn_inverse,
    learn_inverse_from_examples,
    learn_inverse_from_simulator,
    load,
    novelty,
    posterior,
    predict,
    predict_posterior,
    refine,
    save,
)
from jaxtopo.nets import MLP
from jaxtopo.status import Status

__all__ = [
    "MLP",
    "Evaluation",
    "Finding",
    "Inverse",
    "Posterior",
    "Refined",
    "Status",
    "TopologyReport",
    "check_topology",
    "evaluate",
    "learn_inverse",
    "learn_inverse_from_examples",
    "learn_inverse_from_simulator",
    "load",
    "novelty",
    "posterior",
    "predict",
    "predict_posterior",
    "refine",
    "save",
    "spaces",
    "xray",
]
