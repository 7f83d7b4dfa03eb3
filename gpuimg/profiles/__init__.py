"""Profiles: the data files that describe each app."""

from gpuimg.profiles.catalogue import BUILT_IN, load_profile
from gpuimg.profiles.model import ANY_IMAGE, BuildSettings, OfficialImage, Profile

__all__ = ["ANY_IMAGE", "BUILT_IN", "BuildSettings", "OfficialImage", "Profile", "load_profile"]
