"""Re-exports, until the image side imports from gpuimg.text."""

from gpuimg.text.files import MIB, PACKAGE, cache_folder, load_data, read_text, write_file

__all__ = ["MIB", "PACKAGE", "cache_folder", "load_data", "read_text", "write_file"]
