"""Reading conda's environment.yml. Python packages are taken from PyPI, and the rest from the file's channels."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised, plain_text
from gpuimg.image.plan.project.model import Dependencies
from gpuimg.image.plan.requirements import TORCH_FAMILY, Line, expand_line, parse_line
from gpuimg.text.files import load_data, read_text
from gpuimg.text.yaml_reader import About, Document

NAMES = ("environment.yml", "environment.yaml")

# As in pytorch::pytorch=2.4.1=py3.10_cuda12.1_0, whose rest names a build. Of `2.4|2.5`, the rest is the other choice.
_SPEC = re.compile(
    r"(?P<channel>\S+::)?(?P<name>\w[\w.-]*)\s*(?P<range>(?:,?\s*[<>=!~]*\s*[\d*][\d.*]*(?![\w.*]))*)(?P<rest>.*)"
)
_EXPORTED = re.compile(r"([\w.-]+=[^=]+)=(\w[\w.]*)")  # name=version=build, as `conda env export` writes


@dataclass(frozen=True)
class CondaEnvironment:
    dependencies: Annotated[tuple[Any, ...], About("Its packages.")]
    name: Annotated[str, About("Not used.")] = ""
    prefix: Annotated[str, About("Not used.")] = ""
    channels: Annotated[tuple[str, ...], About("Where its packages come from.")] = ()
    variables: Annotated[Mapping[str, str], About("Not used.")] = field(default_factory=dict)


class CondaSpec(NamedTuple):
    text: str
    place: str

    @property
    def parts(self) -> re.Match[str]:
        if not (parts := _SPEC.fullmatch(plain_text(self.text.strip(), f"text at {self.place},"))):
            raise InputError(f"{self.text} ({self.place}) is not a conda package.", "Write it like ffmpeg=6.1.")
        return parts

    @property
    def name(self) -> str:
        return self.parts["name"].lower()


def read_environment(path: Path, *, is_alone: bool) -> Dependencies:
    """Read an environment.yml. `is_alone` says that no other file lists the project's packages."""
    document = Document(read_text(path, "conda environment"), str(path))
    environment = document.read(CondaEnvironment)
    document.finish()
    assert environment

    def place(*keys: object) -> str:
        return f"line {document.line_of(('dependencies', *map(str, keys)))} of {path.name}"

    specs: list[CondaSpec] = []
    pip_lines: list[Line] = []
    for number, entry in enumerate(environment.dependencies, 1):
        if isinstance(entry, dict) and [*entry] == ["pip"] and isinstance(pip_list := entry["pip"] or [], list):
            for item, text in enumerate(pip_list, 1):
                pip_lines += expand_line(str(text), place(number, "pip", item), path.parent, path.parent)
        else:
            specs.append(CondaSpec(str(entry), place(number)))

    warnings = [f"The variables of {path.name} are not set. Give them with -e."] if environment.variables else []
    if foreign := next((spec for spec in specs if _is_in("other_systems", spec.name)), None):
        exported = f"{path.name} was exported on another system, as {foreign.name} ({foreign.place}) shows"
        if not is_alone:
            return Dependencies((), warnings=(f"{exported}. The project's other files are followed instead.",))
        warnings.append(f"{exported}. Only its Python packages are installed.")
        specs = [it for it in specs if name_on_pypi(it.name) or it.name in ("python", *_table()["toolkits"])]
    return conda_dependencies(path.name, specs, environment.channels, pip_lines, warnings)


def conda_dependencies(
    file: str, specs: Sequence[CondaSpec], channels: Sequence[str], pip_lines: Sequence[Line], warnings: Sequence[str]
) -> Dependencies:
    # pip installs last, so where both name a package, its line counts.
    left_to_pip = {line.name for line in pip_lines if line.requirement and line.requirement.specifier}
    lines: list[Line] = []
    pythons: list[Line] = []
    from_channels, provided = [], []
    for spec in specs:
        name, exported = spec.name, _EXPORTED.fullmatch(spec.text)
        if name == "python":
            pythons.append(_line_for("python", spec))
        elif pypi_name := name_on_pypi(name):
            lines += [_line_for(pypi_name, spec)] * (pypi_name not in left_to_pip)
        elif _is_in("provided", name) or name in _table()["toolkits"] or (exported and name.startswith("lib")):
            provided.append(name)  # An export lists the libraries that its other packages bring anyway.
        else:
            from_channels.append(exported[1] if exported else spec.text)
    shown = [name for name in provided if name != "pip" and name not in _table()["toolkits"]]
    more = f" and {len(shown) - 3} more" if len(shown) > 3 else ""
    note = f"The image has its own compilers and libraries in place of {', '.join(shown[:3])}{more} ({file})."
    return Dependencies(
        (file,),
        (*lines, *pip_lines),
        tuple(pythons),
        next(_toolkit_pins(specs), None),
        conda_packages=tuple(from_channels),
        conda_channels=tuple(plain_text(it, f"channel in {file},") for it in channels if it != "nodefaults"),
        notes=(note,) if shown else (),
        warnings=tuple(warnings),
    )


def _toolkit_pins(specs: Sequence[CondaSpec]) -> Iterator[Line]:
    """Yield the file's pins of CUDA, those most specific to torch first."""
    for name in _table()["toolkits"]:
        yield from (_line_for("cuda", spec) for spec in specs if spec.name == name and _range_for_pip(spec))
        for spec in (spec for spec in specs if name == "pytorch-cuda" and name_on_pypi(spec.name) == "torch"):
            if built_with := re.search(r"_cuda(\d+\.\d+)_", spec.text):
                yield parse_line(f"cuda=={built_with[1]}.*", spec.place)


def _line_for(name: str, spec: CondaSpec) -> Line:
    wanted = _range_for_pip(spec)
    if name in ("python", "cuda"):
        wanted = re.sub(r"^(==\d+\.\d+)\.\d.*", r"\1.*", wanted)  # An image has one release of each series.
    elif name in TORCH_FAMILY:
        wanted = re.sub(r"^(==\d+\.\d+\.\d+)\.\*", r"\1", wanted)
    return parse_line(name + wanted, spec.place)


def _range_for_pip(spec: CondaSpec) -> str:
    """Convert conda's version range to pip's. `=4.10.0` becomes `==4.10.0.*`, which takes in PyPI's 4.10.0.84."""
    name, text, rest = spec.parts.group("name", "range", "rest")
    if later_edition := re.fullmatch(r"=*([\d.]+\.post\d+)(=.*)?", text + rest):
        return f"=={later_edition[1]}"
    if rest and not (text and rest[0] in "=| "):
        problem = f"gpuimg cannot read the version in {spec.text} ({spec.place})."
        raise InputError(problem, f"Write it with numbers alone: {name}=X.Y, or {name}>=X.Y,<X.Z.")
    if series := re.match(r"=?\s*(\d+(\.\d+)*)", text):
        return f"=={series[1]}.*"
    return "" if text.strip("= ") in ("", "*") else re.sub(r"(?<=\d)=.*", "", text)


def name_on_pypi(name: str) -> str:
    """A conda package's name on PyPI. Empty if no mapping has it, since a namesake there may be anybody's."""
    if name == "python" or _is_in("provided", name) or _is_in("other_systems", name):
        return ""
    if name in _table()["same_name"].split():
        return name
    return str(_table()["renamed"].get(name) or _published_names().get(name, ""))


@cache
def _published_names() -> Mapping[str, str]:
    """conda-forge's mapping, as the conda-pypi package ships it. Of several PyPI names, conda's own wins."""
    file = distribution("conda-pypi").locate_file("conda_pypi/grayskull_pypi_mapping.json")
    names: dict[str, str] = {}
    for pypi_name, entry in json.loads(Path(str(file)).read_bytes()).items():
        if entry["conda_name"] not in names or normalised(entry["conda_name"]) == normalised(pypi_name):
            names[entry["conda_name"]] = normalised(pypi_name)
    return names


def _table() -> Any:
    return load_data("image/plan/data/conda.yaml")


def _is_in(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(_table()[pattern], name, re.VERBOSE))
