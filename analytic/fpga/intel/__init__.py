"""Intel's OpenCL flow."""
