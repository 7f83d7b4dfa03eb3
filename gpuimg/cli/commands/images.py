import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option, confirm

from gpuimg.cli import options
from gpuimg.cli.views import note, print_json
from gpuimg.cli.views.listings import image_table, store_table
from gpuimg.deploy.docker.disk_use import KeptImage, Store, list_images, list_stores, remove_image
from gpuimg.engine.client import Engine

Prune = Annotated[bool, Option("--prune", help="Remove the superseded images. On a terminal, it asks first.")]


def command(prune: Prune = False, as_json: options.Json = False) -> None:
    """List gpuimg's images, volumes and caches, with their sizes and what uses them.

    --prune never removes a volume, a cache, an image that a container uses, or one that you derived from gpuimg's.

    Examples:

        gpuimg images
        gpuimg images --prune
    """
    engine = Engine.connect()
    images = list_images(engine)
    superseded = [image for image in images if image.superseded]
    if prune:
        removed = _prune(engine, superseded)
        if as_json:
            print_json({"removed": _json(removed)})
        return
    volumes, caches = list_stores(engine)
    if as_json:
        print_json({"images": _json(images), "volumes": _json(volumes), "caches": _json(caches)})
        return
    print(image_table(images), store_table("VOLUME", volumes), store_table("CACHE", caches), sep="\n\n", flush=True)
    if superseded:
        note("To remove the superseded images, run: gpuimg images --prune")


def _prune(engine: Engine, superseded: Sequence[KeptImage]) -> Sequence[KeptImage]:
    if not superseded:
        note("No image is superseded.")
        return []
    note(image_table(superseded))
    if sys.stdin and sys.stdin.isatty() and not confirm("Remove these?", err=True):
        return []
    for image in superseded:
        remove_image(engine, image)
        note(f"Removed {image.name}.")
    return superseded


def _json(entries: Sequence[KeptImage | Store]) -> list[dict[str, Any]]:
    return [asdict(entry) for entry in entries]
