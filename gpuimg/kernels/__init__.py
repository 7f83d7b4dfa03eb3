"""Which GPU code a binary, wheel, folder or image holds, and which GPUs it serves.

report = inspect_image(engine, name)      # or inspect_path(path), or Report.from_text(label)
verdict = judge(report, arch, driver)     # .verdict, .libraries, .cause, .fix, and all of that as .finding
label = essentials(report).to_text()      # for labels.KERNELS
"""

from gpuimg.kernels.images import inspect_image, remember
from gpuimg.kernels.paths import inspect_path
from gpuimg.kernels.report import Library, Report
from gpuimg.kernels.verdict import Verdict, essentials, judge

__all__ = ["Library", "Report", "Verdict", "essentials", "inspect_image", "inspect_path", "judge", "remember"]
