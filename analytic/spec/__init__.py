"""The parts of a Kernel, as plain data."""
