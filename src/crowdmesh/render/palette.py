"""The colour that each person has in every output."""

import numpy as np

from crowdmesh.arrays import Pixels


def hex_colours(codes: str) -> Pixels:
    """Colours (N, 3) from hexadecimal codes with spaces between them."""
    return np.frombuffer(bytes.fromhex(codes), np.uint8).reshape(-1, 3)


_FIRST = hex_colours("4f9cf0 ff8a5c 46c99b ffc94d b085f5 f7749f 3ec6de a5d150 e8605a 7c85ee d9a273 e08ae0")
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def person_colours(count: int) -> Pixels:
    """sRGB colours (count, 3). A person's colour depends on their index alone, and neighbours in the order differ."""
    index = np.arange(max(count - len(_FIRST), 0))[:, None]
    lightness = 172 + 14 * np.cos(index * 1.1)
    rest = lightness + 68 * np.cos(index * _GOLDEN_ANGLE + 2.7 - np.arange(3) * 2 * np.pi / 3)
    return np.concatenate([_FIRST, rest.astype(np.uint8)])[:count]
