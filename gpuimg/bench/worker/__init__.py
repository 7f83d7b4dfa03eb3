"""The code that runs in the user's Python or image, to which `bench.launch` sends its source.

It needs only torch 1.12 and Python 3.8 or newer, and imports nothing from the rest of gpuimg.
"""
