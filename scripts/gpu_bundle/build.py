"""Pack the GPU tests with all that they need but Python, torch and nvcc, for a machine without a network."""

import argparse
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
NAME = "gpuimg-gpu-check"
SOURCES = ("gpuimg", "tests", "examples", "pyproject.toml", "LICENSE")
FOR_THE_TESTS = ("hypothesis", "pytest", "pytest-timeout")
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux_2_17_x86_64", "manylinux2014_x86_64")
LIMIT_MB = 50


def requirements(python: str) -> list[str]:
    """List gpuimg's requirements under that Python. pip would judge their markers by the one that runs it."""
    target = {"python_version": python, "extra": ""}
    parsed = map(Requirement, requires("gpuimg") or ())
    return [f"{it.name}{it.specifier}" for it in parsed if not it.marker or it.marker.evaluate(target)]


def install_libraries(folder: Path, python: str) -> None:
    target = [f"--target={folder}", f"--python-version={python}", *(f"--platform={name}" for name in PLATFORMS)]
    options = ["--quiet", "--disable-pip-version-check", "--no-compile", "--no-warn-conflicts", "--only-binary=:all:"]
    pip = [sys.executable, "-m", "pip", "install", *options, *target]
    subprocess.run([*pip, *requirements(python), *FOR_THE_TESTS], check=True)


def git(*args: str) -> str:
    return subprocess.run(["git", *args], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def build(archive: Path, python: str) -> None:
    sources = git("ls-files", "--cached", "--others", "--exclude-standard", "-z", *SOURCES).split("\0")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch)
        install_libraries(made / "libraries", python)
        (made / "commit.txt").write_text(git("describe", "--always", "--dirty"))
        (made / "python.txt").write_text(f"{python}\n")
        with tarfile.open(archive, "w:gz") as tar:
            for path in made.iterdir():
                tar.add(path, f"{NAME}/{path.name}")
            tar.add(Path(__file__).with_name("run.py"), f"{NAME}/run.py")
            for source in sources:
                if (ROOT / source).is_file():
                    tar.add(ROOT / source, f"{NAME}/{source}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / f"dist/{NAME}.tar.gz")
    parser.add_argument("--python", default="3.12", metavar="VERSION", help="that of the machine with the GPU")
    args = parser.parse_args()
    build(args.output, args.python)
    megabytes = args.output.stat().st_size / 1e6
    if megabytes >= LIMIT_MB:
        sys.exit(
            f"{args.output} has {megabytes:.0f} MB, and must stay under {LIMIT_MB}. Look for a new, large library."
        )
    print(f"Wrote {args.output} ({megabytes:.1f} MB). On the machine with the GPU:")
    print(f"  tar -xzf {args.output.name} && python3 {NAME}/run.py")


if __name__ == "__main__":
    main()
