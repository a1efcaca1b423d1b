"""Scoring reconstructions against the truth."""

from crowdmesh.evaluation.folders import LAYOUTS, Layout, evaluate
from crowdmesh.evaluation.scoring import score_frames
from crowdmesh.evaluation.truth import TrueFrame, read_truth

__all__ = ["LAYOUTS", "Layout", "TrueFrame", "evaluate", "read_truth", "score_frames"]
