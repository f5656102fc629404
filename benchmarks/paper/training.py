"""The networks and schedules: small ones that take minutes, and the paper's own."""

import dataclasses
from pathlib import Path

import optax

import jaxtopo as jt
from jaxtopo.train import default_optimizer

PAPER_WIDTH = 3000


@dataclasses.dataclass(frozen=True)
class Training:
    """How to train.

    Attributes:
        paper: Use the paper's network, optimiser, loss, epochs and embedding of the strip.
        steps: Stop after this many steps, whatever the schedule.
        share: The share of the paper's examples to make.
        checkpoints: The folder that the paper's long runs are kept in.
    """

    paper: bool = False
    steps: int | None = None
    share: float = 1.0
    checkpoints: Path | None = None

    @property
    def embedding(self):
        """The embedding of the Moebius strip."""
        return "paper" if self.paper else "balanced"

    def count(self, examples):
        """Return how many examples to make where the paper has this many."""
        return round(self.share * examples)

    def options(self, name, space, *, steps, depth, epochs, dropout=0.0):
        """Return the learner's keywords. Only `steps` is for the small network."""
        if not self.paper:
            steps = self.steps or steps
            return {"steps": steps, "optimizer": default_optimizer(steps, min(0.01, 80 / steps))}
        outputs = space.embedding_dimension
        length = (
            {"steps": self.steps, "checks": 1}
            if self.steps
            else {"epochs": epochs, "checks": epochs}
        )
        return {
            "network": jt.MLP(outputs, PAPER_WIDTH, depth, "relu", residual=False, dropout=dropout),
            "optimizer": optax.adam(1e-4),
            "batch_size": 100,
            "loss": "squared",
            "patience": None,
            "checkpoint": self.checkpoints and self.checkpoints / f"{name}.checkpoint",
            **length,
        }
