"""Everything that knows MLflow."""

from kernelcast.tracking.store import without_telemetry

without_telemetry()
