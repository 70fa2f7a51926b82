"""The command `ui`."""

import os
import sys
from typing import Annotated

from typer import Option

from kernelcast.analytic.errors import KernelcastError
from kernelcast.cli.output import note
from kernelcast.tracking.store import sqlite_file, tracking_uri, without_password


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open the MLflow store in a browser page that only this machine can reach."""
    uri = tracking_uri()
    if uri.startswith("http"):
        note(f"MLFLOW_TRACKING_URI is a server. Open {without_password(uri)}")
        return
    if (database := sqlite_file(uri)) and not database.is_file():
        raise KernelcastError(
            f"{database} does not exist. Run `kernelcast train` or `kernelcast demo` here first."
        )
    if database:
        from kernelcast.tracking.database import follow_move

        follow_move(database)
    note(f"Open http://127.0.0.1:{port} and choose Model training. Press Ctrl+C to stop.")
    # Through the environment, so that a password in the address is not in the list of processes.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = [
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
        "--no-serve-artifacts",
    ]
    os.execve(
        sys.executable, [sys.executable, "-P", "-m", "mlflow", *server], os.environ | settings
    )
