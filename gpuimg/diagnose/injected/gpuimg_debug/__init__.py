"""The debugging aids. A debugged process imports them as `gpuimg_debug`, and `gpuimg.guard()` as part of gpuimg."""
