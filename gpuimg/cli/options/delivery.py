"""The options of `build` that say where it runs and where its results go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from gpuimg.cli.options import Repeated
from gpuimg.cli.options.groups import option_in
from gpuimg.image.build.compile_cache import LOGIN_VARIABLE, CompileCache
from gpuimg.image.build.delivery import Delivery
from gpuimg.image.build.image_labels import parse_labels
from gpuimg.image.build.output import parse_output
from gpuimg.image.build.runner import TimeLimit
from gpuimg.image.build.time_left import parse_duration
from gpuimg.image.plan import inputs

_result, _builder = option_in("Result"), option_in("Builder")
_CACHE_HELP = f"Cache compiled files in a folder, or on an http:// or redis:// server. Log in with {LOGIN_VARIABLE}."


@dataclass(frozen=True)
class DeliveryOptions:
    tag: Annotated[Repeated, _result("--tag -t", "NAME", "Name the image. --dry-run shows the default.")] = None
    label: Annotated[Repeated, _result("--label", "NAME=VALUE", "Add a label to the image.")] = None
    push: Annotated[bool, _result("--push", None, "Push the image once it is verified.")] = False
    sbom: Annotated[bool, _result("--sbom", None, "Push an SBOM with the image.")] = False
    provenance: Annotated[bool, _result("--provenance", None, "Push a provenance record with the image.")] = False
    wheels_out: Annotated[Path | None, _result("--wheels-out", "DIR", "Save the compiled wheels in this folder.")] = (
        None
    )
    output: Annotated[
        Path | None, _result("--output", "FILE", "Also save the image as an Apptainer .sif or an OCI .tar.")
    ] = None
    builder: Annotated[str | None, _builder("--builder", "NAME", "A buildx builder, which may be remote.")] = None
    network: Annotated[str | None, _builder("--network", "NAME", "The build's network, such as host.")] = None
    cache_from: Annotated[Repeated, _builder("--cache-from", "REF", "Import the build cache from a registry.")] = None
    cache_to: Annotated[Repeated, _builder("--cache-to", "REF", "Export the build cache to a registry.")] = None
    compile_cache: Annotated[str | None, _builder("--compile-cache", "WHERE", _CACHE_HELP)] = None
    time_limit: Annotated[
        str | None, _builder("--time-limit", "TIME", "Stop after this long, such as 5h, and save the compile cache.")
    ] = None

    def parsed(self) -> Delivery:
        return Delivery(
            tags=[inputs.tag(tag) for tag in self.tag or ()],
            push=self.push,
            wheels_out=self.wheels_out and self.wheels_out.expanduser().absolute(),
            output=self.output and parse_output(self.output),
            builder=self.builder or "",
            network=self.network or "",
            cache_from=self.cache_from or (),
            cache_to=self.cache_to or (),
            attestations=["sbom"] * self.sbom + ["provenance"] * self.provenance,
            labels=parse_labels(self.label or ()),
            compile_cache=CompileCache() if self.compile_cache is None else CompileCache.parse(self.compile_cache),
            time_limit=TimeLimit() if self.time_limit is None else TimeLimit(parse_duration(self.time_limit)),
        )
