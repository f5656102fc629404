"""Parameter spaces with their true topology: embeddings for networks, steps for solvers."""

from jaxtopo.spaces.base import Space
from jaxtopo.spaces.circle import Circle, Torus
from jaxtopo.spaces.cone import Cone, ConePoint
from jaxtopo.spaces.interval import Interval, LogInterval
from jaxtopo.spaces.laws import check_laws
from jaxtopo.spaces.pair import Pair, UnorderedPair
from jaxtopo.spaces.product import Product
from jaxtopo.spaces.rotation import Rotation
from jaxtopo.spaces.simplex import Simplex
from jaxtopo.spaces.sphere import Projective, Sphere
from jaxtopo.spaces.twisted import KleinBottle, KleinPoint, Moebius, MoebiusPoint

__all__ = [
    "Circle",
    "Cone",
    "ConePoint",
    "Interval",
    "KleinBottle",
    "KleinPoint",
    "LogInterval",
    "Moebius",
    "MoebiusPoint",
    "Pair",
    "Product",
    "Projective",
    "Rotation",
    "Simplex",
    "Space",
    "Sphere",
    "Torus",
    "UnorderedPair",
    "check_laws",
]
