"""The skinned body: shape and pose to joints and vertices."""
