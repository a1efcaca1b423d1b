"""ONNX Runtime, with its telemetry off."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from crowdmesh.errors import InputError
from crowdmesh.threads import core_count

CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_COREML = "CoreMLExecutionProvider"
_PROVIDERS = {"cpu": CPU, "cuda": _CUDA, "mps": _COREML}


@cache
def _runtime() -> Any:
    """Imported at first use, so that a run from keypoints does not wait for it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read at import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def provider_for(device: str) -> str:
    """ONNX Runtime's name for a device. "auto" is CUDA where it is installed, and else the CPU."""
    installed = _runtime().get_available_providers()
    if device == "auto":
        return _CUDA if _CUDA in installed else CPU
    if device not in _PROVIDERS:
        raise InputError(device, f"not a device; there are auto, {', '.join(_PROVIDERS)}")
    if _PROVIDERS[device] not in installed:
        raise InputError(device, f"the installed ONNX Runtime has no {_PROVIDERS[device]}")
    return _PROVIDERS[device]


def open_session(model: Path | bytes, provider: str = CPU, threads: int | None = None) -> Any:
    """A session on so many threads, or else on all cores."""
    options = _runtime().SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads or core_count()
    options.enable_mem_pattern = False  # Its plans are per input size, and ours vary.
    options.add_session_config_entry("session.force_spinning_stop", "1")  # The next stage needs the cores.
    return _runtime().InferenceSession(model, options, providers=list(dict.fromkeys([provider, CPU])))
