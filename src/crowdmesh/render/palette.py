"""The colour that each person has in every output."""

import numpy as np

from crowdmesh.arrays import Ints, Pixels


def hex_colours(codes: str) -> Pixels:
    """Colours (N, 3) from hexadecimal codes with spaces between them."""
    return np.frombuffer(bytes.fromhex(codes), np.uint8).reshape(-1, 3)


_FIRST = hex_colours("4f9cf0 ff8c2e 46c99b fad23c b085f5 f7749f 3ec6de a5d150 ea5455 7c85ee 86a5b8 e08ae0")
_BY_HUE = _FIRST[[0, 9, 4, 11, 5, 8, 1, 3, 7, 2, 6]]
_GOLDEN_RATIO = (np.sqrt(5) - 1) / 2


def person_colours(count: int) -> Pixels:
    return colours_of(np.arange(count))


def colours_of(numbers: Ints) -> Pixels:
    """sRGB colours (N, 3). A person's colour depends on their number alone, and neighbours in the order differ."""
    index = numbers - len(_FIRST)
    knots = np.arange(len(_BY_HUE)) / len(_BY_HUE)
    hues = np.stack([np.interp(index * _GOLDEN_RATIO + 0.04, knots, part, period=1) for part in _BY_HUE.T], axis=-1)
    # Only cool hues are made paler: pale warm ones would look like bare skin.
    rest = hues + (255 - hues) * 0.18 * (index[:, None] % 3) * (hues[:, :1] < 220)
    return np.where(index[:, None] < 0, _FIRST[numbers % len(_FIRST)], rest.astype(np.uint8))
