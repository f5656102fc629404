"""Exact non-negative least squares for many pixels and one matrix, by block pivoting.

A support is the set of spectra in use, as the bits of an integer. Its tableau maps a pixel to the
amounts of those spectra, and to the multipliers of the rest. The support is right when none of
these is negative. Tableaux do not depend on the pixel, so they are worked out once and looked up.

Pixels are the last axis, and short sums are written out, so that each step is one vector loop.
"""

import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtopo.numerics import unfused

# The table has 2 to this power of tableaux. Further spectra are brought in for each pixel.
_TABLED = 12
# Many supports share their first spectra, so this many are tabulated first, and copied.
_TABLED_FIRST = 9
# The first rounds swap every wrong spectrum, which is quick but can cycle. Later ones swap the
# worst. After the second number for each spectrum they swap the first, which must come to an end.
_BOLD, _GREEDY, _MOST = 3, 4, 20


class Tableaux(NamedTuple):
    """The spectra in an orthonormal basis, a row each, and the tableau of each tabled support."""

    spectra: Float[Array, "k k"]
    table: Float[Array, "supports k k"]

    @classmethod
    def of(cls, spectra: Float[Array, "k k"]) -> Self:
        """Tabulate every support."""
        table, done = -spectra[..., None], 0
        for count in sorted({min(len(spectra), most) for most in (_TABLED_FIRST, _TABLED)}):
            table = jnp.tile(table, 2 ** (count - done))
            table = _entered(table, jnp.arange(2**count, dtype=jnp.int32), spectra, done, count)
            done = count
        return cls(spectra, table.transpose(2, 0, 1))

    def at(self, supports: Int[Array, " pixels"]) -> Float[Array, "k k pixels"]:
        """Return the tableau of each support."""
        found = self.table.at[supports & len(self.table) - 1].get(mode="promise_in_bounds")
        return _entered(
            found.transpose(1, 2, 0), supports, self.spectra, _TABLED, len(self.spectra)
        )


def amounts(
    tableaux: Tableaux,
    pixels: Float[Array, "k pixels"],
    summing: Float[Array, " k"] | None,
    first: Int[Array, " pixels"],
) -> Float[Array, "k pixels"]:
    """Return the amounts, searching from the `first` supports.

    With `summing`, whose product with a spectrum is 1, they sum to 1.
    """
    solution, supports = _pivoted(tableaux, pixels, summing, first)
    return jnp.maximum(solution, 0) * _used(supports, len(pixels))


def support_of(used: Bool[Array, "k pixels"]) -> Int[Array, " pixels"]:
    """Return the support that has these spectra."""
    bits = 1 << np.arange(len(used), dtype=np.int32)[:, None]
    return functools.reduce(jnp.add, jnp.where(used, bits, 0))


def _used(supports: Any, count: int) -> Array:
    return supports >> np.arange(count, dtype=np.int32)[:, None] & 1 == 1


def _times(tableaux: Array, vectors: Array) -> Array:
    def product() -> Array:
        terms = (tableaux[:, index] * vector for index, vector in enumerate(vectors))
        return functools.reduce(jnp.add, terms)

    # Fused into its users, each sum is worked out many times over.
    return unfused(product)


def _entered(tableaux: Array, supports: Array, spectra: Array, first: int, last: int) -> Array:
    """Bring in those of these spectra that are in each support, by modified Gram-Schmidt."""
    place = np.arange(len(spectra))[:, None]

    def enter(index: Any, tableaux: Array) -> Array:
        used, unexplained = _used(supports, len(spectra)), -tableaux[index]
        row = unexplained / sum(unexplained**2)
        along = jnp.where(
            used & (place < index), _times(tableaux, spectra[index]), _times(tableaux, unexplained)
        )
        after = jnp.where((place == index)[..., None], row, tableaux - along[:, None] * row)
        return jnp.where(used[index], after, tableaux)

    return jax.lax.fori_loop(first, last, enter, tableaux) if first < last else tableaux


def _solution(matrices: Array, supports: Any, pixels: Array, summing: Array | None) -> Array:
    solution = _times(matrices, pixels)
    if summing is None:
        return solution
    change, used = _times(matrices, summing), _used(supports, len(pixels))
    return solution + change * (1 - sum(solution * used)) / sum(change * used)


@jax.custom_jvp
def _pivoted(tableaux: Tableaux, pixels: Array, summing: Any, first: Array) -> tuple[Array, ...]:
    """Return the solution on the right support, and that support."""
    count = len(pixels)
    rounding = 4 * jnp.finfo(pixels.dtype).eps * jnp.abs(pixels).max(axis=0)

    def swap(state: tuple[Array, ...]) -> tuple[Array, ...]:
        _, supports, swaps, rounds = state
        supports ^= swaps
        solution = _solution(tableaux.at(supports), supports, pixels, summing)
        greedy = (rounds >= _BOLD) & (rounds < _GREEDY * count)
        worst = jnp.where(greedy, functools.reduce(jnp.minimum, solution), jnp.inf)
        wrong = support_of((solution < -rounding) & (solution <= worst))
        return solution, supports, jnp.where(rounds < _BOLD, wrong, wrong & -wrong), rounds + 1

    # Nothing can sum to 1 on an empty support.
    start = pixels, 0 * first, jnp.where(first == 0, 2**count - 1, first), jnp.array(0)
    return jax.lax.while_loop(lambda s: s[2].any() & (s[3] < _MOST * count), swap, start)[:2]


@_pivoted.defjvp
def _pivoted_jvp(primals: Any, tangents: Any) -> Any:
    """The support is constant almost everywhere, so gradients need not follow the search for it."""
    supports = _pivoted(*primals)[1]

    def solution(tableaux: Tableaux, pixels: Array, summing: Array | None) -> Array:
        return _solution(tableaux.at(supports), supports, pixels, summing)

    found, change = jax.jvp(solution, primals[:3], tangents[:3])
    return (found, supports), (change, np.zeros(supports.shape, jax.dtypes.float0))
