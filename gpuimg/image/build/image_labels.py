"""The labels that `build` adds to those of the Dockerfile. They are in the image's config, so no step runs again."""

import os
import re
from collections.abc import Iterable

from gpuimg.errors import InputError
from gpuimg.image.dockerfile.render import BuildContext
from gpuimg.image.plan.planner import FullPlan
from gpuimg.text.secrets import is_secret


def parse_labels(assignments: Iterable[str]) -> dict[str, str]:
    labels = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not re.fullmatch(r"\w[\w./-]*", name):
            raise InputError(f"--label {name!r} is not a label.", "Write NAME=VALUE, such as com.example.team=vision.")
        if name.startswith("gpuimg."):
            raise InputError(f"The label {name} is gpuimg's own.", "Choose a name that does not begin with `gpuimg.`.")
        if is_secret(name, value):
            raise InputError(f"The label {name} looks like a secret, which the image would show.", "Leave it out.")
        labels[name] = value
    return labels


def oci_labels(plan: FullPlan, context: BuildContext) -> dict[str, str]:
    """Return the OCI labels. `created` is left out, so that an unchanged build keeps its digest."""
    source, revision = _checkout()
    values = {
        "title": plan.request.profile.name,
        "description": f"{context.title} on CUDA {plan.cuda}, for arch {plan.archs}",
        "version": plan.tag.rpartition(":")[2],
        "base.name": context.base_image,
        "source": source,
        "revision": revision,
    }
    return {f"org.opencontainers.image.{name}": value for name, value in values.items() if value}


def _checkout() -> tuple[str, str]:
    """The repository and the commit that a job of GitHub Actions or GitLab CI runs for."""
    variable = os.environ.get
    if repository := variable("GITHUB_REPOSITORY"):
        return f"{variable('GITHUB_SERVER_URL', 'https://github.com')}/{repository}", variable("GITHUB_SHA", "")
    return variable("CI_PROJECT_URL", ""), variable("CI_COMMIT_SHA", "")
