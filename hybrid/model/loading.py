"""Opens a saved model under today's analytic models."""

import logging
from pathlib import Path

from kernelcast.analytic.errors import KernelcastError
from kernelcast.model.model import Model
from kernelcast.model.storage import read_model


def open_model(folder: Path, shown: str) -> Model:
    """A stale fit is made again from its runs, in memory. `shown` names the model in messages."""
    contents, is_current = read_model(folder, shown)
    if is_current:
        return Model(**vars(contents))

    from kernelcast.model.training import refit

    logging.getLogger("kernelcast").warning(
        "%s was fitted under other analytic models, so it is fitted to its runs again. Save it to "
        "keep the result.",
        shown,
    )
    try:
        return refit(contents)
    except KernelcastError as error:
        raise KernelcastError(f"{shown}: cannot load the model: {error}") from None
