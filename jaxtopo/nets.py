"""The package's network."""

import flax.linen as nn
from jaxtyping import Array, Float

_ACTIVATIONS = {"silu": nn.silu, "relu": nn.relu, "tanh": nn.tanh, "gelu": nn.gelu}
MAX_DEPTH = 256


class MLP(nn.Module):
    """A multilayer perceptron with `depth` hidden layers of `width` units.

    With `residual`, the hidden layers after the first are paired into blocks with a skip
    connection, so `depth` must be odd.

    >>> import jax, jax.numpy as jnp
    >>> network = MLP(outputs=2, width=16, depth=3)
    >>> weights = network.init(jax.random.key(0), jnp.zeros(5))
    >>> network.apply(weights, jnp.zeros((10, 5))).shape
    (10, 2)
    """

    outputs: int
    width: int = 128
    depth: int = 5
    activation: str = "silu"
    residual: bool = True

    def __post_init__(self) -> None:
        if min(self.outputs, self.width, self.depth) < 1 or self.depth > MAX_DEPTH:
            raise ValueError(f"outputs, width and depth must be positive, and depth <= {MAX_DEPTH}")
        if self.activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be in {list(_ACTIVATIONS)}, not {self.activation!r}")
        if self.residual and self.depth % 2 == 0:
            raise ValueError(f"a residual MLP has an odd depth, not {self.depth}")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        """Map inputs to outputs."""
        activation = _ACTIVATIONS[self.activation]
        layers = [nn.Dense(self.width, name=f"hidden_{index}") for index in range(self.depth)]
        x = layers[0](x)
        if self.residual:
            for first, second in zip(layers[1::2], layers[2::2], strict=True):
                x = x + second(activation(first(activation(x))))
        else:
            for layer in layers[1:]:
                x = layer(activation(x))
        return nn.Dense(self.outputs, name="output")(activation(x))

    def describe(self) -> dict[str, int | str | bool]:
        """Return the keywords that build this network again."""
        names = ("outputs", "width", "depth", "activation", "residual")
        return {name: getattr(self, name) for name in names}
