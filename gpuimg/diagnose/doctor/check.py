"""The result of one of doctor's checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Severity

_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True)
class Check:
    name: str
    summary: str
    findings: Sequence[Finding] = ()

    @classmethod
    def failed(cls, name: str, summary: str, error: GpuimgError, severity: Severity = "error") -> "Check":
        return cls(name, summary, [Finding(f"{name}-unavailable", severity, error.problem, error.fix)])

    @property
    def status(self) -> str:
        """ok, or the gravest finding's severity."""
        return min((finding.severity for finding in self.findings), key=_SEVERITIES.index, default="ok")

    def to_json(self) -> dict[str, str]:
        return {"name": self.name, "status": self.status, "summary": self.summary}


def by_severity(checks: Iterable[Check]) -> list[Finding]:
    """All findings, most severe first. Ties keep the order of the checks, since later ones depend on earlier ones."""
    findings = dict.fromkeys(finding for check in checks for finding in check.findings)
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))
