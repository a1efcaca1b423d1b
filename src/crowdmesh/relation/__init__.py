"""The hypergraph network, and the fit of each body to its keypoints."""
