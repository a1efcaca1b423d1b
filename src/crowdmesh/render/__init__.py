"""Pictures of bodies and scenes, drawn without OpenGL."""

from crowdmesh.body.model import Detail

_MOST_FINE_PEOPLE = 60


def detail_for(count: int) -> Detail:
    """The mesh to give each of `count` people, so that a crowd's files stay small enough to open."""
    return "fine" if count <= _MOST_FINE_PEOPLE else "coarse"
