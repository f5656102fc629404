"""Parameter spaces with their true topology: embeddings for networks, steps for solvers."""

from jaxtopo.spaces.base import Space
from jaxtopo.spaces.circle import Circle
from jaxtopo.spaces.cone import Cone, ConePoint
from jaxtopo.spaces.interval import Interval
from jaxtopo.spaces.moebius import Moebius, MoebiusPoint
from jaxtopo.spaces.product import Product

__all__ = [
    "Circle",
    "Cone",
    "ConePoint",
    "Interval",
    "Moebius",
    "MoebiusPoint",
    "Product",
    "Space",
]
