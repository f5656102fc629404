"""Turning astropy quantities into the plain numbers that everything else uses."""

from typing import Any


def plain(value: Any, unit: str | None, name: str) -> Any:
    """Return `value` in `unit` if it is a quantity, or a sequence with some. Others pass through.

    A `unit` of None takes a quantity in whatever unit it has.
    """
    if isinstance(value, (list, tuple)):
        return [plain(part, unit, name) for part in value]
    if getattr(value, "unit", None) is None:
        return value
    try:
        return value.value * (1.0 if unit is None else value.unit.to(unit))
    except ValueError:
        raise ValueError(f"{name} is in {value.unit}, which does not convert to {unit!r}") from None


def unit_of(value: Any) -> str:
    """Return the unit of a quantity, or of the first in a sequence, as text; "" if it has none."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    unit = getattr(value, "unit", None)
    return "" if unit is None else str(unit)
