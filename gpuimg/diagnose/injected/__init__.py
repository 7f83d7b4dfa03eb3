"""What runs inside the user's Python, where only torch and the standard library can be counted on.

`gpuimg debug` puts this folder on PYTHONPATH. The code also runs on Python 3.8, as torch 2.4 does.
"""
