"""Finding which way is up in a photo whose tag is missing or stale."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.perception.person.network import PersonNetwork
from crowdmesh.photo import Photo
from crowdmesh.scene.records import Observations
from crowdmesh.threads import on_all_cores

_UPS = np.array([(0, -1), (-1, 0), (0, 1), (1, 0)])
"""Where up is in a photo that needs 0 to 3 quarter turns clockwise."""
_MISLEADING = 0.04
"""The share of crops that point the wrong way, however surely: gymnasts, sleepers, ceilings."""
_PEOPLE_WORTH, _SCENE_WORTH = 3.0, 1.5
"""Crops of one photo err together, so all its people count as at most so many, and all its parts as so many."""
_LOG_ODDS_OF_UPRIGHT = 5.5
_TRAINING_PRIOR = np.array([2.5, 0, 0, 0])
"""Most training crops were upright, so of a part that shows nothing the network says that it is."""
_PARTS = np.array([(0, 0, 2, 2), (0, 0, 1, 1), (1, 0, 2, 1), (0, 1, 1, 2), (1, 1, 2, 2)]) / 2
_PART_TOKENS = 72


def quarter_turns(network: PersonNetwork, photo: Photo, people: Observations) -> int:
    """How many, clockwise, would set the photo upright. The scene is only looked at if its people are not."""
    if not len(people) or not (by_people := _log_odds(people.evidence.up) * min(len(people), _PEOPLE_WORTH)).argmax():
        return 0
    parts = _PARTS * np.tile((photo.width, photo.height), 2)
    ups = on_all_cores(lambda part: network.read(photo, part, _PART_TOKENS).up, parts)
    log_odds = by_people + (_log_odds(np.array(ups)) - _TRAINING_PRIOR) * _SCENE_WORTH
    log_odds[0] += _LOG_ODDS_OF_UPRIGHT
    return int(log_odds.argmax())


def _log_odds(ups: Floats) -> Floats:
    """(4,): the mean log-likelihood of each turn, from von Mises vectors (N, 2)."""
    likelihoods = np.exp(ups @ _UPS.T - np.abs(ups).max(axis=1, keepdims=True))
    mean: Floats = np.log(likelihoods / likelihoods.sum(axis=1, keepdims=True) + _MISLEADING / 3).mean(axis=0)
    return mean
