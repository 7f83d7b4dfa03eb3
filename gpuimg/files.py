"""Re-exports, until the image side imports from gpuimg.text."""

from gpuimg.text.files import PACKAGE, cache_folder, load_data, read_text, write_file
from gpuimg.text.sizes import MIB

__all__ = ["MIB", "PACKAGE", "cache_folder", "load_data", "read_text", "write_file"]
