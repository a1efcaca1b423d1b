"""The person network: what is seen of whoever is in a box."""
