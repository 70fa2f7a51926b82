"""Saves and loads models: a JSON file, and a file of arrays that it names."""

import hashlib
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import Device
from kernelcast.features.registry import registry
from kernelcast.learning.archive import pack, unpack
from kernelcast.model import Fit, Model

FORMAT_VERSION = 1
INDEX = "kernelcast-model.json"
_ARRAYS = "kernelcast-arrays-{}.npz"


def write_atomically(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _device_record(kernel: Kernel, device: Device) -> dict[str, Any]:
    extractor = registry().extractor(kernel, device)
    return {
        "name": extractor.name,
        "version": extractor.version,
        "device": device.model_dump(mode="json"),
    }


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """The index is replaced last, so a reader finds either the old model or the new one."""
    folder = Path(path)
    kernels = list(
        dict.fromkeys([*(fit.kernel for fit in model.fits), *filter(None, [model.kernel])])
    )
    arrays: dict[str, Any] = {}
    learnt = ("runs", "corrections", "prior", "expert")
    index = {
        "format_version": FORMAT_VERSION,
        "summary": model.summary,
        "uses_shipped_prior": model.uses_shipped_prior,
        "kernel": kernels.index(model.kernel) if model.kernel else None,
        "extractor": model.device and _device_record(model.kernel or kernels[0], model.device),
        "kernels": [kernel.to_dict() for kernel in kernels],
        "prior": pack(model.prior, arrays),
        "fits": [
            {
                "kernel": kernels.index(fit.kernel),
                "extractor": _device_record(fit.kernel, fit.device),
                **{name: pack(getattr(fit, name), arrays) for name in learnt},
            }
            for fit in model.fits
        ],
    }
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    index["arrays_sha256"] = digest = hashlib.sha256(buffer.getbuffer()).hexdigest()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        old = set(folder.glob(_ARRAYS.format("*"))) - {folder / _ARRAYS.format(digest[:16])}
        write_atomically(folder / _ARRAYS.format(digest[:16]), buffer.getvalue())
        write_atomically(folder / INDEX, json.dumps(index).encode())
        for file in old:
            file.unlink(missing_ok=True)
    except OSError as error:
        raise KernelcastError(f"{path}: cannot save the model: {error.strerror}.") from None


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a saved model: a folder, or an MLflow address such as runs:/<id>/model."""
    if str(path).startswith(("runs:/", "models:/")):
        from kernelcast.logged_model import download

        with tempfile.TemporaryDirectory() as temporary:
            return _load(download(str(path), Path(temporary)), str(path))
    return _load(Path(path), str(path))


def _load(folder: Path, shown: str) -> Model:
    # MLflow keeps the model among the artifacts of its own wrapper.
    found = [
        file for file in (folder / INDEX, folder / "artifacts/model" / INDEX) if file.is_file()
    ]
    if not found:
        raise KernelcastError(f"{shown}: not a saved model. There is no {INDEX} in it.")
    try:
        index = json.loads(found[0].read_bytes())
        if index["format_version"] > FORMAT_VERSION:
            raise KernelcastError(
                f"it has format version {index['format_version']}, and this kernelcast reads up to "
                f"{FORMAT_VERSION}. Upgrade kernelcast"
            )
        digest = index["arrays_sha256"]
        content = found[0].with_name(_ARRAYS.format(digest[:16])).read_bytes()
        if hashlib.sha256(content).hexdigest() != digest:
            raise KernelcastError("it is damaged: its arrays do not match their checksum")
        with np.load(io.BytesIO(content)) as arrays:
            return _build(index, arrays)
    except KernelcastError as error:
        raise KernelcastError(
            f"{shown}: cannot load the model: {str(error).rstrip('.')}."
        ) from None
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
        zipfile.BadZipFile,
    ) as error:
        raise KernelcastError(
            f"{shown}: the model is damaged ({type(error).__name__}: {error})."
        ) from None


def _build(index: dict[str, Any], arrays: Any) -> Model:
    kernels = [Kernel.from_dict(stored) for stored in index["kernels"]]
    fits = [
        Fit(
            kernels[fit.pop("kernel")],
            registry().restore(**fit.pop("extractor")),
            **unpack(fit, arrays),
        )
        for fit in index["fits"]
    ]
    return Model(
        fits,
        unpack(index["prior"], arrays),
        index["uses_shipped_prior"],
        None if index["kernel"] is None else kernels[index["kernel"]],
        index["extractor"] and registry().restore(**index["extractor"]),
        index["summary"],
    )
