"""Which designs no other beats. moocore is imported on first use, which keeps imports quick."""

import numpy as np

from jaxtopo.batching import concatenate, take
from jaxtopo.pareto.problem import Designs
from jaxtopo.pareto.study import EVERY, Study
from jaxtopo.spacing import Indices


def undominated(values: np.ndarray) -> np.ndarray:
    """Return which rows no other is at least as good as. Of equal rows, the first is kept."""
    import moocore

    if values.shape[1] == 1 or len(values) < 2:
        return np.arange(len(values)) == values[:, 0].argmin() if len(values) else np.zeros(0, bool)
    return moocore.is_nondominated(values)


def ranks(values: np.ndarray) -> Indices:
    """Return how many fronts lie before each row's."""
    import moocore

    if values.shape[1] == 1:
        return np.unique(values[:, 0], return_inverse=True)[1]
    return moocore.pareto_rank(values)


def blunted(study: Study, designs: Designs) -> np.ndarray:
    """Return scaled objectives in which a tiny gain does not make up for a great loss."""
    scaled = study.scaled(designs.values)
    return scaled + EVERY.double / 2 * scaled.sum(axis=1, keepdims=True)


def front_of(*groups: Designs, blunt: Study | None = None) -> Designs:
    """Return the feasible designs that none dominates, by the first objective, or by `blunted`."""
    designs = concatenate(groups)
    designs = take(designs, designs.violation == 0)
    designs = take(designs, undominated(blunted(blunt, designs) if blunt else designs.values))
    return take(designs, np.argsort(designs.values[:, 0], kind="stable"))
