"""The hypergraph network, and the fit of each body to its keypoints."""

from crowdmesh.relation.recovery import Recovery, recover_bodies, recover_on_ground

__all__ = ["Recovery", "recover_bodies", "recover_on_ground"]
