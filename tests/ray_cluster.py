"""A Ray cluster that stays on this machine. Run as a script, it is the head, until its input closes."""

import subprocess
import sys
import tempfile

import pytest


@pytest.fixture(scope="module")
def cluster():
    """Its address."""
    assert not pytest.importorskip("ray._private.ray_constants").ENABLE_RAY_CLUSTER
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        command = [sys.executable, __file__, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address


def _serve(folder):
    import conftest  # noqa: F401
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
