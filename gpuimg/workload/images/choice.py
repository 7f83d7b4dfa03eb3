"""Which of the images that exist a workload gets on given GPUs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuimg.cuda.version import Version
from gpuimg.findings import Finding
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu, some_nodes
from gpuimg.profiles import Profile
from gpuimg.workload.images.facts import ImageFacts, official_images


@dataclass(frozen=True)
class ImageChoice:
    """The images that one workload could use."""

    profile: Profile
    named: ImageFacts | None = None  # the one that the user gave
    built: Sequence[ImageFacts] = ()  # those from `gpuimg build`, newest first
    cpu: str | None = None
    _objections: dict[object, str | None] = field(default_factory=dict, repr=False)

    def best_for(self, assignment: Assignment) -> ImageFacts | None:
        """Choose the named image, else one built for these GPUs, else an official one."""
        built = (image for image in self.built if image.was_built_for(assignment, self.cpu))
        return self.named or next(built, None) or self._official(assignment)

    def objection(self, gpu: Gpu) -> str | None:
        """Why `auto` must pass a GPU over, in words that follow its name."""
        model = (gpu.name, gpu.arch, gpu.driver)  # A cluster has thousands of GPUs, of a few models.
        if model not in self._objections:
            image = self.best_for(Assignment((gpu,)))
            self._objections[model] = f"cannot run {image.name}" if image and not image.serves(gpu, self.cpu) else None
        return self._objections[model]

    def _official(self, assignment: Assignment) -> ImageFacts | None:
        """Choose the best official image that every driver fully supports, else the one for the oldest driver."""
        images = official_images(self.profile)
        cautious = cautious_image(self.profile)
        if not cautious or not assignment.count:
            return next(iter(images), None)
        drivers = (gpu.driver or cautious.full_driver for gpu in assignment.gpus)
        oldest = min(drivers, default=cautious.full_driver)
        supported = (image for image in images if oldest >= image.full_driver)
        return next(supported, None) or min(images, key=_full_driver)


def cautious_image(profile: Profile) -> ImageFacts | None:
    """Choose for an unknown driver: the image that needs the oldest one, within the best image's CUDA major version."""
    images = official_images(profile)
    majors = [image.cuda and image.cuda.major for image in images]
    alike = [image for image, major in zip(images, majors, strict=True) if major == majors[0]]
    return min(alike, key=_full_driver, default=None)


def check_assumed_driver(image: ImageFacts, assignment: Assignment) -> Iterator[Finding]:
    """Report the driver that was assumed, if the choice of an official image depended on it."""
    others = [it for it in official_images(image.profile) if it.full_driver != image.full_driver]
    is_known = assignment.gpus and all(gpu.driver for gpu in assignment.gpus)
    if image.origin == "table" and others and assignment.count and not is_known:
        nodes = some_nodes(gpu for gpu in assignment.gpus if gpu.node and not gpu.driver)
        whose = f"The driver of {nodes}" if nodes else "The driver"
        cause = f"{whose} is not known, so it gets {image.name}, which needs {image.full_driver} or newer."
        choices = ", ".join(f"{it.name} from driver {it.full_driver}" for it in others)
        yield Finding("driver-unknown", "info", cause, f"Choose another with --image: {choices}.")


def _full_driver(image: ImageFacts) -> Version:
    return image.full_driver
