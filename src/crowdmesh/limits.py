"""The largest inputs that are accepted. Each is set above real use."""

MAX_PIXELS = 4_000_000_000
MAX_PEOPLE = 100_000
MAX_CONTROL_POINTS = 200
MAX_PHOTO_BYTES = 16 * 2**30
MAX_SIDE_FILE_BYTES = 2**30
LEAST_FOCAL_PER_SIDE = 0.14  # A view 149 degrees wide.
MAX_FRAME_PIXELS = 100_000_000  # 8K has 33 million, and 12K has 80.
MAX_FPS = 1000
MAX_FRAMES = 5_000_000  # 46 hours at 30 a second.
