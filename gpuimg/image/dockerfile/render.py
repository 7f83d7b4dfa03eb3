"""A plan as a Dockerfile, and the local files that its build reads."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2

from gpuimg.image.dockerfile.packages import project_files
from gpuimg.image.dockerfile.values import template_values
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.project.files import FileSet
from gpuimg.text.files import cache_folder

_HERE = Path(__file__).parent
_HELPER = re.compile(r"from=helpers(?:,source=| )/([\w.]+)")


class BuildContext(NamedTuple):
    dockerfile: str  # holds each helper script, just before its first use
    short_dockerfile: str  # reads them from helpers/
    helpers: Mapping[str, str]  # each script's text, by its file name
    folders: Mapping[str, Path]  # by the name of the stage that holds each
    file_sets: Mapping[str, FileSet]  # likewise, for the folders of which only some files go in
    wheels: Sequence[str]  # the packages that have a stage NAME-wheel, in the order of their compiles
    compiles: bool  # whether it has a stage `preflight`
    has_metadata_preflight: bool  # whether it has a stage of that name
    base_image: str
    title: str


def render(plan: FullPlan) -> BuildContext:
    template = _templates().get_template(f"{plan.request.profile.build.recipe}.j2")
    values = template_values(plan)
    short_dockerfile = template.render(values, holds_helpers=False, unwritten_helpers={})
    used = set(_HELPER.findall(short_dockerfile))
    helpers = {path.name: path.read_text() for path in sorted((_HERE / "helpers").iterdir()) if path.name in used}
    sources = [part.source for part in values["parts"] if part.source]
    folders = {source.stage: source.folder for source in sources if source.folder}
    file_sets = {source.stage: source.files for source in sources if source.files}
    if plan.request.project:
        file_sets |= project_files(plan.request.project)
    if values.get("links"):
        file_sets["links"] = values["links"]
    if plan.request.wheels:
        folders["prebuilt"] = next(iter(plan.request.wheels.values())).parent
    return BuildContext(
        template.render(values, holds_helpers=True, unwritten_helpers=dict(helpers)),
        short_dockerfile,
        helpers,
        folders,
        file_sets,
        wheels=[part.name for part in values["parts"]],
        compiles=values["has_preflight"],
        has_metadata_preflight=values.get("has_metadata_preflight", False),
        base_image=values["base_image"],
        title=values["title"],
    )


def kernel_stages() -> str:
    """Stages to append to a Dockerfile. The last, `kernels`, holds the report on its final image."""
    return _templates().get_template("kernels.j2").render()


def _quoted(value: str) -> str:
    """A value of ENV, ARG or LABEL, which stays text."""
    return value if re.fullmatch(r"[\w.,:/+=@-]+", value, re.ASCII) else '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def _delimiter(content: str) -> str:
    end = "EOF"
    while end in content:
        end += "_"
    return end


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        # Compiling the templates takes 65 ms.
        bytecode_cache=_ForgivingCache(str(cache_folder("templates"))),
    )
    environment.filters |= {"quoted": _quoted, "shell": shlex.quote}
    environment.globals["delimiter"] = _delimiter
    return environment


class _ForgivingCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):  # A full disk only costs time.
            super().dump_bytecode(bucket)
