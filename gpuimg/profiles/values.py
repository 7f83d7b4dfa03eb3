"""Re-exports, until the image side imports from gpuimg.text."""

from gpuimg.text.values import check_image

__all__ = ["check_image"]
