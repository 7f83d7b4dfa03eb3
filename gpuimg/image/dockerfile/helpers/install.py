#!/usr/bin/env python3
"""Run `uv pip install` with pip's settings, which uv does not read itself. uv lies beside this file.

Its own options are these:
  --hold       the wheels and pins named go into the constraints file, so that no later install replaces them
  --resolve    nothing is installed: it prints the pins of all that the files named require
  --own-index  the files name their main index, which pip's must not replace
  --as-of=DAY  resolve as on that day, apart from the packages that cannot be
  --redate     with --as-of, also replace the later releases that are installed already
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from configparser import RawConfigParser
from importlib.metadata import distributions, version
from pathlib import Path

try:
    from pip._internal.models.index import PyPI
except ImportError:  # gpuimg's own Python, which resolves for the plan, may have no pip.
    PyPI = None  # type: ignore[assignment]

VARIABLES = {
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "constraint": ["UV_CONSTRAINT"],
    "default-timeout": ["UV_HTTP_TIMEOUT"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "index-strategy": ["UV_INDEX_STRATEGY"],  # pip itself ignores this one.
    "index-url": ["UV_INDEX_URL"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
    "retries": ["UV_HTTP_RETRIES"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "trusted-host": ["UV_INSECURE_HOST"],
}
# As pip does: trust the system's certificates, and take the best release of any public index.
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
DEFAULTS = {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_LINK_MODE": "copy"}
TORCH_INDEX = re.compile(r"/(whl|pytorch-wheels)/")
OWN_OPTIONS = re.compile(r"--(hold|resolve|own-index|as-of=.*|redate)$")


def pip_files() -> list[Path]:
    """The files that pip reads on Linux. Later ones win."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    own = ["~/.pip", f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip"] * (not Path(named).is_file())
    folders = [*(f"{folder}/pip" for folder in shared), "/etc", *own, sys.prefix]
    return [*(Path(folder, "pip.conf").expanduser() for folder in folders), Path(named)]


def pip_settings() -> Iterator[tuple[str, str]]:
    """Yield pip's settings, the weakest first. `pip config list` would add half a second to each step."""
    files = RawConfigParser()
    files.read(pip_files())
    for section in filter(files.has_section, ("global", "install")):
        yield from files.items(section)
    yield from ((name[4:].lower(), value) for name, value in os.environ.items() if name.startswith("PIP_"))


settings = {name.replace("_", "-").lstrip("-"): value.split() for name, value in pip_settings() if value}

is_resolving = "--resolve" in sys.argv
arguments = [word for word in sys.argv[1:] if not OWN_OPTIONS.match(word) and not (is_resolving and word == "-r")]
pyproject = next((Path(argument) for argument in arguments if argument.endswith("/pyproject.toml")), None)
if "--own-index" in sys.argv:
    settings.pop("index-url", None)
if "--no-build" in sys.argv:
    settings.pop("no-binary", None)  # It would let those be built all the same.

# What may hold a login goes by the environment, where no log shows it.
environment = {**DEFAULTS, **os.environ}
if Path(CERTIFICATES).exists():
    environment.setdefault("SSL_CERT_FILE", CERTIFICATES)
# Only the first index that has a package serves it, so that no public namesake replaces a private one.
# torch's own index is the exception: its build of a release must win over PyPI's.
extra_indexes = settings.get("extra-index-url", [])
if "--index-url" not in arguments and not all(map(TORCH_INDEX.search, extra_indexes)):
    environment["UV_INDEX_STRATEGY"] = os.environ.get("UV_INDEX_STRATEGY", "first-index")
    if PyPI and "index-url" in settings:  # uv asks the main index last, and some users name PyPI as the extra.
        ranked = sorted(extra_indexes + settings["index-url"], key=lambda index: f"//{PyPI.netloc}/" in index)
        settings["extra-index-url"], settings["index-url"] = ranked[:-1], ranked[-1:]
# A requirements file may name PyPI as the extra index too.
files = [Path(argument) for argument in arguments if argument.endswith(("/requirements.txt", "/options.txt"))]
listed = "\n".join(file.read_text(encoding="utf-8") for file in files if file.exists())
main_index = re.search(r"(?m)^(?:-i|--index-url)[\s=]*(\S+)", listed)
has_pypi_as_extra = PyPI and re.search(rf"(?m)^--extra-index-url.*//{PyPI.netloc}/", listed)
if main_index and has_pypi_as_extra and not TORCH_INDEX.search(main_index[1]):
    environment["UV_INDEX"] = os.path.expandvars(main_index[1])
if pyproject and "index-strategy" in pyproject.read_text(encoding="utf-8"):
    del environment["UV_INDEX_STRATEGY"]
for name in VARIABLES.keys() & settings.keys():
    value = " ".join(settings[name])
    environment.update(dict.fromkeys(VARIABLES[name], value.partition(".")[0] if "timeout" in name else value))
if settings.get("find-links"):
    environment["UV_FIND_LINKS"] = ",".join(settings["find-links"])
options = [f"--project={pyproject.parent}" if pyproject else "--no-config", f"--python={sys.executable}"]
# An option would take the place of its variable, and both are meant.
for option, variable in (("-c", "UV_CONSTRAINT"), ("--override", "UV_OVERRIDE")):
    if option in arguments:
        options += [word for file in environment.get(variable, "").split() for word in (option, file)]
for name in ("no-index", "pre"):
    if "".join(settings.get(name, [])).lower() in ("1", "true", "yes", "on"):
        options.append(f"--{name}")
for name in ("no-binary", "only-binary"):
    options += [f"--{name}={package}" for word in settings.get(name, []) for package in word.split(",") if package]

beside = Path(__file__).with_name("uv")
program = [str(beside)] if beside.exists() else [sys.executable, "-m", "uv"]
action = ["compile", "--no-annotate", "--no-header"] if is_resolving else ["install"]
command = [*program, "pip", *action, *options, *arguments]
day = next((argument.partition("=")[2] for argument in sys.argv if argument.startswith("--as-of=")), "")


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def replaceable() -> Iterator[str]:
    """Yield the installed packages that --redate may replace: those from an index that are not held or exempt."""
    kept = re.findall(r"(?m)^([\w.-]+)[=~]=", Path(sys.prefix, "constraints.txt").read_text())
    kept += re.findall(r"--exclude-newer-package=([\w.-]+)", " ".join(arguments))
    for package in distributions():
        name = normalised(package.metadata["Name"])
        if name not in ("pip", "setuptools", *map(normalised, kept)) and not package.read_text("direct_url.json"):
            yield name


def dated(undated: list[str]) -> list[str]:
    """Add --as-of to a command. A package without upload dates, or needed in a later release, is exempted."""
    command = [*undated, f"--exclude-newer={day}T23:59:59Z"]
    exempt: set[str] = set()
    while True:
        dry_run = command if is_resolving else [*command, "--dry-run"]
        done = subprocess.run(dry_run, env=environment, capture_output=True, text=True, check=False)
        said = done.stderr
        without_dates = set(map(normalised, re.findall(r"`([\w.-]+?)-\d[^`]*` is missing an upload date", said)))
        later = set() if "Wheels are required" in said else set(re.findall(r"`([\w.-]+)` was filtered by", said))
        names = sorted((without_dates or later) - exempt or later - exempt)
        if not names and is_resolving:  # The trial was the resolution that is asked for.
            sys.stdout.write(done.stdout)
            sys.stderr.write(said)
            sys.exit(done.returncode)
        if not names:
            return command
        cause = "their index gives no dates" if without_dates.issuperset(names) else "no release of that time fits"
        print(
            f"gpuimg: warning: These are not resolved as of {day}, since {cause}: {', '.join(names)}.", file=sys.stderr
        )
        exempt.update(names)
        command += [f"--exclude-newer-package={name}=false" for name in names]


def cause_of(said: str) -> str:
    """Name the failures that gpuimg has an option for."""
    unbuilt = re.search(r"Failed to (?:download and )?build\s+`([\w.-]+)", said)
    if unbuilt and re.search(r"No module named 'torch'|CUDA_HOME|\bnvcc\b", said):
        return f"{unbuilt[1]} comes only as source that needs torch or nvcc. Add: --extension {unbuilt[1]}"
    if shadowed := re.search(r"`([\w.-]+)`\s+was\s+found\s+on", said):
        return (
            f"{shadowed[1]} is taken only from the first index that has it, and no release there fits. If no package"
            " of yours is private, set index-strategy to unsafe-best-match in uv.toml or pip.conf."
        )
    if is_resolving or "No solution found" not in said or not re.search(r"\btorch[<>=]", said):
        return ""
    free = {name: value for name, value in environment.items() if name != "UV_CONSTRAINT"}
    trial = [word.replace("/opt/venv/constraints.txt", os.devnull) for word in (*command, "--dry-run")]
    changes = subprocess.run(trial, env=free, capture_output=True, text=True, check=False).stderr
    other = re.search(r"\+ torch==([\d.]+)", changes)
    return f"The packages would fit torch {other[1]}. Pin that, or add: --torch {other[1]}" if other else ""


if "--redate" in sys.argv:
    command += [f"--reinstall-package={name}" for name in sorted(replaceable())]
if day:
    command = dated(command)

with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, errors="replace") as uv:
    said = ""
    for line in uv.stderr or ():
        print(line, end="", file=sys.stderr, flush=True)
        said += line
if uv.returncode:
    if cause := cause_of(said):
        print("gpuimg: cause:", cause, file=sys.stderr)
    sys.exit(uv.returncode)

if "--hold" in sys.argv:
    names = re.findall(r"^(?:/\S+/)?([\w.]+)(?:==|-\S+\.whl$)", "\n".join(arguments), re.MULTILINE)
    with Path(sys.prefix, "constraints.txt").open("a") as constraints:
        constraints.writelines(f"{name}=={version(name)}\n" for name in names)
