"""The apps, as data files, and gpuimg.yaml."""

from gpuimg.profiles.catalogue import BUILT_IN, load_profile
from gpuimg.profiles.model import Build, OfficialImage, Profile

__all__ = ["BUILT_IN", "Build", "OfficialImage", "Profile", "load_profile"]
