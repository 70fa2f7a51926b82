"""The front end for CUDA, HIP, OpenCL and HLS, on clang."""
