"""Where STIX samples the Fourier plane."""

import numpy as np
from jaxtyping import Float

# Each sub-collimator's (u, v) in 1/arcsec: as defined since 2023, then as defined before.
_POINTS = {
    "10a": (0.00257995977, -0.00138760901, 0.00241793855, -0.00140008039),
    "10b": (0.00017652641, 0.00277523465, 0.00000000003, 0.00280325161),
    "10c": (0.00257995977, 0.00138760901, 0.00241793878, 0.00140007993),
    "9a": (0.00408631632, -0.00068939296, 0.00393792335, -0.00069535489),
    "9b": (-0.00118131320, 0.00373067354, -0.00136845256, 0.00376521121),
    "9c": (-0.00237537092, -0.00304129729, -0.00257131900, -0.00306878123),
    "8a": (0.00576949430, 0.00098624391, 0.00563728437, 0.00099471549),
    "8b": (0.00382705285, -0.00435057108, 0.00368017401, -0.00438896939),
    "8c": (0.00211895483, 0.00533674298, 0.00195838115, 0.00538440840),
    "7a": (0.00721246072, 0.00406225279, 0.00709448243, 0.00409740442),
    "7b": (0.00721246072, -0.00406225279, 0.00709448243, -0.00409740489),
    "7c": (0.00017649964, -0.00812443888, -0.00000000010, -0.00819586497),
    "6a": (-0.00729304655, -0.00890188134, -0.00753311208, -0.00897904579),
    "6b": (-0.01126753339, 0.00201783939, -0.01154080126, 0.00203526556),
    "6c": (-0.00379795289, 0.01091981503, -0.00400838349, 0.01101473719),
    "5a": (0.00586331041, 0.01562418423, 0.00573550910, 0.01575946063),
    "5b": (-0.01619783775, -0.00288733953, -0.01651415788, -0.00291218865),
    "5c": (0.01086411774, -0.01273706965, 0.01077906881, -0.01284713391),
    "4a": (0.00017653227, 0.02377413476, 0.00000000029, 0.02397952601),
    "4b": (0.02076563403, 0.01188713167, 0.02076583169, 0.01198964100),
    "4c": (0.02076563403, -0.01188713167, 0.02076582983, -0.01198964380),
    "3a": (0.01181336119, -0.03197256080, 0.01173709333, -0.03224828094),
    "3b": (-0.02169394889, -0.02606388574, -0.02205853909, -0.02628880739),
    "3c": (-0.03333102272, 0.00590822474, -0.03379556164, 0.00595907029),
    "2a": (-0.03111829548, 0.03729616133, -0.03156463057, 0.03761793301),
    "2b": (-0.01647560509, -0.04575061871, -0.01679536514, -0.04614488408),
    "2c": (0.04812314963, 0.00845389275, 0.04835987836, 0.00852715131),
    "1a": (0.06042683203, -0.03478512217, 0.06076935306, -0.03508520499),
    "1b": (0.00017695105, -0.06957060031, -0.00000000085, -0.07017040998),
    "1c": (0.06042683203, 0.03478512217, 0.06076935679, 0.03508520499),
}
# The paper lists the sub-collimators by their place on the detector plane.
_PAPER_ORDER = (
    "3c 5c 10a 8c 4b 5a 3a 7b 1a 2a 1b 9b 6a 9a 2c 1c 2b 10b 8a 10c 4c 7a 4a 8b 6b 7c 3b 5b 6c 9c"
)

STIX_LABELS = tuple(_POINTS)
"""The 30 imaging sub-collimators, from the coarsest (10a) to the finest (1c)."""

UNCALIBRATED = STIX_LABELS[24:]
"""The six finest sub-collimators, which have no calibration."""

SYSTEMATIC_ERROR = 0.05
"""The share of each amplitude that STIX's sigma includes, and that is added to RHESSI's."""


def stix_uv(*, before_2023: bool = False, finest: bool = False) -> Float[np.ndarray, "rows 2"]:
    """Return STIX's (u, v) points in 1/arcsec, in the order of `STIX_LABELS`.

    Args:
        before_2023: Use the definition of software from before 2023, which differs by up to 6.4%.
        finest: Add the six uncalibrated sub-collimators, 2a to 1c, to the usual 24.

    >>> stix_uv().shape, stix_uv(before_2023=True, finest=True).shape
    ((24, 2), (30, 2))
    """
    table = np.array(list(_POINTS.values()))[: None if finest else -len(UNCALIBRATED)]
    return table[:, 2:] if before_2023 else table[:, :2]


def paper_uv() -> Float[np.ndarray, "30 2"]:
    """Return the paper's 30 points: those from before 2023, in its order and with v >= 0.

    >>> paper_uv()[0].round(4).tolist()
    [-0.0338, 0.006]
    """
    uv = np.array([_POINTS[label][2:] for label in _PAPER_ORDER.split()])
    return np.where(uv[:, 1:] < 0, -uv, uv)


def labels_of(uv: np.ndarray) -> list[str] | None:
    """Name the rows if they are STIX's, so the uncalibrated ones are known without a label."""
    points = stix_uv(finest=True)
    known = np.concatenate([points, -points])
    finite = np.isfinite(uv[:, 0] + uv[:, 1])
    gaps = np.abs(uv[:, None] - known).max(axis=-1)
    if not np.all(gaps[finite].min(axis=1) < 2e-5):
        return None
    nearest = gaps.argmin(axis=1) % len(points)
    return [STIX_LABELS[i] if ok else "" for i, ok in zip(nearest, finite, strict=True)]
