"""Which image a workload gets on given GPUs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.profiles import Profile
from gpuimg.workload.image_facts import ImageFacts, official_images


@dataclass(frozen=True)
class ImageChoice:
    """The images that one workload could use."""

    profile: Profile
    named: ImageFacts | None = None  # the one that the user gave
    built: Sequence[ImageFacts] = ()  # those from `gpuimg build`, newest first
    cpu: str | None = None
    _objections: dict[object, str | None] = field(default_factory=dict, repr=False)

    def best_for(self, assignment: Assignment) -> ImageFacts:
        """Choose the named image, else one built for these GPUs, else an official one, else the tag of one to build."""
        built = (image for image in self.built if image.was_built_for(assignment, self.cpu))
        chosen = self.named or next(built, None) or self._official(assignment)
        return chosen or ImageFacts(self.profile.local_image, self.profile)

    def objection(self, gpu: Gpu) -> str | None:
        """Why `auto` must pass a GPU over, in words that follow its name."""
        model = (gpu.name, gpu.arch, gpu.driver)  # A cluster has thousands of GPUs, of a few models.
        if model not in self._objections:
            image = self.best_for(Assignment((gpu,)))
            self._objections[model] = None if image.serves(gpu, self.cpu) else f"cannot run {image.name}"
        return self._objections[model]

    def _official(self, assignment: Assignment) -> ImageFacts | None:
        """Choose the best official image that the driver fully supports, else the one that asks least of it."""
        images, driver = official_images(self.profile), assignment.driver
        supported = (image for image in images if not driver or driver >= image.full_driver)
        return next(supported, None) or min(images, key=lambda image: image.full_driver, default=None)
