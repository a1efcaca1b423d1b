"""A Ray cluster that stays on this machine. Run as a script, it is the head, until its input closes."""

import os
import subprocess
import sys
import tempfile

import pytest

_ON_LOOPBACK_AND_SILENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@pytest.fixture(scope="module")
def cluster():
    """Its address."""
    pytest.importorskip("ray")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(prefix="ray") as folder:
        for name, value in _ON_LOOPBACK_AND_SILENT.items():
            patch.setenv(name, value)
        command = [sys.executable, __file__, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address


def _serve(folder):
    os.environ.update(_ON_LOOPBACK_AND_SILENT)
    import ray
    from ray._private.node import Node

    # Even with the dashboard and usage statistics off, Ray's API server asks cloud metadata services where it runs.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    context = ray.init(
        "local",
        num_cpus=2,
        num_gpus=0,
        include_dashboard=False,
        object_store_memory=80 * 2**20,
        logging_level="ERROR",
        log_to_driver=False,
        _temp_dir=folder,
    )
    print(context.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()


if __name__ == "__main__":
    _serve(sys.argv[1])
