"""The records that stages hand each other, and `scene.json`."""
