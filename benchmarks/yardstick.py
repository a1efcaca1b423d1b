"""The unit of time: one eager float32 pass of ResNet-50 over 1×3×800×1066, on the same cores as what is timed."""

import os
import statistics
import subprocess
import sys
import time


def median_seconds(work, repeats):
    """After one run that is not counted."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def yardstick_seconds():
    """In a process of its own, so that PyTorch's threads and memory touch nothing else."""
    return float(subprocess.run([sys.executable, __file__], check=True, capture_output=True).stdout)


def run_command(*arguments):
    """Run `crowdmesh` in a new process, and return its peak memory in GB."""
    process = subprocess.Popen([sys.executable, "-m", "crowdmesh", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"crowdmesh {arguments[0]} failed")
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


if __name__ == "__main__":
    import torch
    from transformers import ResNetConfig, ResNetModel

    model, image = ResNetModel(ResNetConfig()).eval(), torch.rand(1, 3, 800, 1066)
    with torch.no_grad():
        print(median_seconds(lambda: model(image), 5))
