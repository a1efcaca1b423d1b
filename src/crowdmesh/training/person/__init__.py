"""Training the person network."""
