"""A model on disk: a JSON file, and a file of arrays that it names.

Its content is the kernels, devices, runs and seed, which every format stores alike. What was fitted
stands under `cache`, and may be dropped at any time. Format 1 has no cache that is read.
"""

import hashlib
import io
import json
import os
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kernelcast.analytic.configurations import complete
from kernelcast.analytic.errors import KernelcastError
from kernelcast.analytic.files import write_atomically
from kernelcast.analytic.frontends import used_source
from kernelcast.analytic.kernel import Kernel
from kernelcast.features.hooks import Device
from kernelcast.features.registry import registry
from kernelcast.learning.archive import pack, unpack
from kernelcast.learning.prior import Prior
from kernelcast.learning.shipped import shipped_prior
from kernelcast.model.fit import Contents, Fit

FORMAT_VERSION = 2
INDEX = "kernelcast-model.json"
_ARRAYS = "kernelcast-arrays-{}.npz"


def _device_record(kernel: Kernel, device: Device) -> dict[str, Any]:
    extractor = registry().extractor(kernel, device)
    return {"name": extractor.name, "device": device.model_dump(mode="json")}


def _shareable(kernel: Kernel, fits: list[Fit]) -> Kernel:
    """The kernel without host code, unless its extractor reads something in the rest."""
    cut = kernel.replace(source=used_source(kernel))
    with suppress(KernelcastError):
        if all(replace(f, kernel=cut).is_current(slice(1)) for f in fits if f.kernel is kernel):
            return cut
    return kernel


def save_model(model: Contents, path: str | os.PathLike[str]) -> None:
    """The index is replaced last, so a reader finds either the old model or the new one."""
    folder = Path(path)
    kernels = list(
        dict.fromkeys([*(fit.kernel for fit in model.fits), *filter(None, [model.kernel])])
    )
    arrays: dict[str, Any] = {}
    index = {
        "format_version": FORMAT_VERSION,
        "summary": model.summary,
        "uses_shipped_prior": model.uses_shipped_prior,
        "kernel": kernels.index(model.kernel) if model.kernel else None,
        "extractor": model.device and _device_record(model.kernel or kernels[0], model.device),
        "kernels": [pack(_shareable(kernel, model.fits).to_dict(), arrays) for kernel in kernels],
        "fits": [
            {
                "kernel": kernels.index(fit.kernel),
                "extractor": _device_record(fit.kernel, fit.device),
                "runs": pack(fit.runs, arrays),
            }
            for fit in model.fits
        ],
        "cache": pack(
            [
                model.pools,
                *((f.corrections, f.prior.experts, f.probe, f.expert) for f in model.fits),
            ],
            arrays,
        ),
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


def read_model(folder: Path, shown: str) -> tuple[Contents, bool]:
    """The model, and whether its cache is current. `shown` names it in messages."""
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
            contents = _contents(index, arrays)
            return contents, _restore_cache(contents, index.get("cache"), arrays)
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


def _contents(index: dict[str, Any], arrays: Any) -> Contents:
    def device(record: dict[str, Any]) -> Device:
        return registry().restore(record["name"], record["device"])

    kernels = [Kernel.from_dict(unpack(stored, arrays)) for stored in index["kernels"]]
    fits = [
        Fit(kernels[fit["kernel"]], device(fit["extractor"]), unpack(fit["runs"], arrays))
        for fit in index["fits"]
    ]
    for fit in fits:  # a library's call has gained settings since format 1
        if fit.kernel.library:
            fit.runs |= complete(fit.kernel, fit.configs.columns, fit.configs.rows, "runs")
    kernel = None if index["kernel"] is None else kernels[index["kernel"]]
    default = index["extractor"] and device(index["extractor"])
    return Contents(fits, {}, index["uses_shipped_prior"], kernel, default, index["summary"])


def _restore_cache(model: Contents, cache: Any, arrays: Any) -> bool:
    # Whatever today's learner cannot read or apply was written by another.
    with suppress(ValueError, LookupError, TypeError):
        model.pools, *cached = unpack(cache, arrays)
        for fit, parts in zip(model.fits, cached, strict=True):
            fit.corrections, experts, fit.probe, fit.expert = parts
            shipped = shipped_prior(registry().extractor(fit.kernel, fit.device))
            fit.prior = (shipped if model.uses_shipped_prior else Prior()).plus(experts)
        return all(fit.is_current() for fit in model.fits)
    return False
