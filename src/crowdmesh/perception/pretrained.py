"""Models that `transformers` loads, by hub name or folder. They need the torch extra."""

import os
from pathlib import Path
from typing import Any

from crowdmesh.errors import CrowdmeshError, InputError


def load_pretrained(model_class: str, name: str | Path, device: str) -> tuple[Any, Any]:
    """The model, as the class of `transformers` so named and on the device, and its image processor.

    Only safetensors are read and none of the model's own code runs. A model that is already here opens no connection.
    """
    from crowdmesh.perception.download import disable_telemetry

    disable_telemetry()
    # For a model without safetensors, transformers would ask a remote service to open a pull request that adds them.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        import torch
        import transformers
    except ImportError as error:
        raise CrowdmeshError(f"{name} needs the torch extra: in the checkout, pip install '.[torch]'") from error

    folder = Path(name).expanduser()
    source = str(folder if folder.is_dir() else name)

    def load(local_files_only: bool) -> tuple[Any, Any]:
        options: dict[str, Any] = {"local_files_only": local_files_only, "trust_remote_code": False}
        processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
        return getattr(transformers, model_class).from_pretrained(source, use_safetensors=True, **options), processor

    try:
        try:
            model, processor = load(local_files_only=True)
        except OSError:
            model, processor = load(local_files_only=folder.is_dir())
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise InputError(name, f"cannot be loaded: {_first_line(error)}") from error
    try:
        automatic = "cuda" if torch.cuda.is_available() else "cpu"
        return model.to(automatic if device == "auto" else device).eval(), processor
    except (RuntimeError, AssertionError) as error:
        raise InputError(device, f"PyTorch cannot use this device: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
