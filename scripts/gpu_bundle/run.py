"""Run gpuimg's GPU tests, going on past failures, and write one report. Use the Python that has torch."""

import argparse
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
TEST_FILES = "tests/*/test_real_gpu.py"
# The check that matters most gets the most time.
FIRST = "kernels"

_SECONDS_FOR_A_TEST = 150
_SECONDS_TO_END = 4  # for pytest to print its failures, once it is interrupted
_ASK_TORCH = "import torch; print(torch.__version__, 'with CUDA', torch.version.cuda, torch.cuda.get_arch_list())"
_FACTS = {
    "nvidia-smi": ["nvidia-smi"],
    "nvcc": ["nvcc", "--version"],
    "torch": [sys.executable, "-c", _ASK_TORCH],
    "gpuimg gpus": [sys.executable, "-m", "gpuimg", "gpus"],
}


@dataclass(frozen=True)
class Step:
    title: str
    output: str
    exit_code: int | None  # None if its time ran out

    @property
    def summary(self) -> str:
        if self.exit_code is None:
            return f"FAILED {self.title}: it ran out of time"
        if self.exit_code < 0:
            return f"FAILED {self.title}: it was ended by signal {-self.exit_code}"
        last_line = self.output.strip().rpartition("\n")[2].strip("= ")
        return f"{'FAILED' if self.exit_code else 'passed'} {self.title}: {last_line}"


def environment() -> dict[str, str]:
    search = [str(BUNDLE), str(BUNDLE / "libraries"), os.environ.get("PYTHONPATH")]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, search)),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # The machine's own plugins may not suit the bundled libraries.
        "NO_SKIPS": "1",
        "COLUMNS": "160",
    }


def run_step(title: str, command: list[str], seconds: float) -> Step:
    """Run a command, and end it with all its children within `seconds`."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            process = subprocess.Popen(command, cwd=BUNDLE, env=environment(), start_new_session=True, **streams)
        except OSError as error:
            return Step(title, f"{error}\n", 127)
        try:
            exit_code = process.wait(max(seconds - _SECONDS_TO_END, 0))
        except subprocess.TimeoutExpired:
            exit_code = None
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return Step(title, log.read(), exit_code)


def pytest_command(file: Path) -> list[str]:
    plugins = ["-p", "pytest_timeout", "-p", "no:cacheprovider", "-o", "markers=gpu\nxdist_group"]
    output = ["--verbose", "--tb=short", "-rfEP", "--durations=3"]
    return [
        sys.executable,
        "-m",
        "pytest",
        *plugins,
        *output,
        f"--timeout={_SECONDS_FOR_A_TEST}",
        "-m",
        "gpu",
        str(file),
    ]


def report_text(results: list[Step], waiting: list[Path], facts: list[Step]) -> str:
    commit = (BUNDLE / "commit.txt").read_text().strip()
    heading = f"gpuimg {commit}, Python {platform.python_version()}, {platform.platform()}"
    summary = [*(step.summary for step in results), *(f"NOT RUN {file}" for file in waiting)]
    sections = [f"######## {step.title}\n{step.output}" for step in (*facts, *results)]
    return "\n".join([heading, "", *summary, "", *sections])


def run_tests(report: Path, seconds: int) -> bool:
    """Give each file a process of its own, since a failed CUDA call spoils the process. Return whether all passed."""
    deadline = time.monotonic() + seconds
    files = sorted(BUNDLE.glob(TEST_FILES), key=lambda file: (file.parent.name != FIRST, file))
    waiting = [file.relative_to(BUNDLE) for file in files]
    results: list[Step] = []
    report.write_text(report_text(results, waiting, []))
    facts = [run_step(title, command, seconds / 20) for title, command in _FACTS.items()]
    while waiting:
        # A file may take half of the time that is left, so one that hangs leaves some to the others.
        allowed = (deadline - time.monotonic()) / min(len(waiting), 2)
        file = waiting.pop(0)
        results.append(run_step(str(file), pytest_command(file), allowed))
        print(results[-1].summary, flush=True)
        report.write_text(report_text(results, waiting, facts))
    return bool(results) and all(step.exit_code == 0 for step in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.txt"), help="by default %(default)s")
    parser.add_argument("--seconds", type=int, default=470, help="for all the tests; by default %(default)s")
    args = parser.parse_args()
    wanted = (BUNDLE / "python.txt").read_text().strip()
    if not platform.python_version().startswith(f"{wanted}."):
        parser.error(f"This bundle is for Python {wanted}, not {platform.python_version()}. Run it with that one.")
    # A background job inherits this signal as ignored, and so would pytest.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        passed = run_tests(args.report, args.seconds)
    except OSError as error:
        parser.error(f"Cannot write the report: {error}. Choose another place with --report.")
    print(f"The report is in {args.report}.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
