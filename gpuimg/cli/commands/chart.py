from pathlib import Path
from typing import Annotated

from typer import Option

Rbac = Annotated[bool, Option("--rbac", help="Print the path of gpuimg's RBAC manifest instead.")]


def command(rbac: Rbac = False) -> None:
    """Print the folder of the Helm chart that ships with gpuimg.

    Examples:

        helm install chat "$(gpuimg chart)" --set via=count
        kubectl apply -f "$(gpuimg chart --rbac)"
    """
    package = Path(__file__).parents[2]
    root = package if (package / "helm").is_dir() else package.parent  # A checkout keeps them beside the package.
    print(root / ("manifests/rbac.yaml" if rbac else "helm/gpuimg"))
