"""What gpuimg knows of particular apps, beyond what a profile can say."""

from importlib import import_module

from gpuimg.profiles import Profile
from gpuimg.workload.apps.base import App


def app_of(profile: Profile) -> App:
    app: App = import_module(f"{__name__}.{profile.app}").APP if profile.app else App()
    return app
