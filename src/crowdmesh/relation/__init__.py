"""The hypergraph network, and the fit of each body to its keypoints."""

from crowdmesh.relation.recovery import Recovery, recover_bodies, second_look

__all__ = ["Recovery", "recover_bodies", "second_look"]
