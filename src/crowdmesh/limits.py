"""The largest inputs that are accepted. Each is set above real use."""

MAX_PIXELS = 4_000_000_000
MAX_PEOPLE = 100_000
MAX_CONTROL_POINTS = 200
MAX_PHOTO_BYTES = 16 * 2**30
MAX_SIDE_FILE_BYTES = 2**30
LEAST_FOCAL_PER_SIDE = 0.14  # A view 149 degrees wide.
