import os

# Ray reads these when it is first imported, by any test. They keep it on loopback, and silent.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
