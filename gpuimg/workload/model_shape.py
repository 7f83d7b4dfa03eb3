"""The shape of a language model, from its config.json: in a folder, in a cache or on Hugging Face's hub."""

import json
import os
import re
import urllib.request
from contextlib import suppress
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple

from gpuimg.background import DeadlineError, within
from gpuimg.errors import GpuimgError
from gpuimg.registry.offline import is_offline
from gpuimg.text.files import cache_folder, read_text, write_file
from gpuimg.text.sizes import MIB
from gpuimg.workload.hub import ENDPOINT

_HUB_SECONDS = 4
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class Shape(NamedTuple):
    model_type: str
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    weight_bytes: int | None

    def splits_into(self, parts: int) -> bool:
        """Whether tensor parallelism can divide it so."""
        return self.heads % parts == 0 and (self.kv_heads % parts == 0 or parts % self.kv_heads == 0)

    @property
    def cache_bytes_per_token(self) -> int:
        """The size of one token's keys and values, at 16 bits."""
        return 2 * self.layers * self.kv_heads * self.head_size * 2


def shape_of_folder(folder: Path) -> Shape | None:
    try:
        config = json.loads(read_text(folder / "config.json", "model's config", limit_mib=16))
        sizes = [file.stat().st_size for file in folder.glob("*.safetensors") if "consolidated" not in file.name]
    except (GpuimgError, OSError, ValueError):
        return None
    return _shape(config, sum(sizes) or None)


def shape_on_hub(name: str, *, token: str | None) -> Shape | None:
    """Fetch a model's config once, and read it. None where it cannot be known, as for a gated model or offline."""
    if not _HUB_NAME.fullmatch(name):
        return None
    folder = cache_folder("models") / name.replace("/", "--")
    offline = is_offline() or os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on")
    hub = (os.environ.get(ENDPOINT) or "https://huggingface.co").rstrip("/")
    if not offline and not folder.joinpath("config.json").exists() and (config := _download(hub, name, token)):
        with suppress(GpuimgError):
            write_file(folder / "config.json", config)
    return shape_of_folder(folder)


@cache  # So that a hub which does not answer is waited for once.
def _download(hub: str, name: str, token: str | None) -> bytes | None:
    with suppress(DeadlineError):  # Bytes that trickle in never trip a read's limit.
        return within(3 * _HUB_SECONDS, lambda: _fetch_config(hub, name, token))
    return None


def _fetch_config(hub: str, name: str, token: str | None) -> bytes | None:
    try:
        request = urllib.request.Request(f"{hub}/{name}/resolve/main/config.json")
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
        with urllib.request.urlopen(request, timeout=_HUB_SECONDS) as response:
            config: bytes = response.read(16 * MIB)
        json.loads(config)  # A captive portal answers anything with a page.
    except (OSError, HTTPException, ValueError):
        return None
    return config


def _shape(config: Any, weight_bytes: int | None) -> Shape | None:
    try:
        text = config | (config.get("text_config") or {})
        heads = int(text["num_attention_heads"])
        width = int(text["hidden_size"])
        layers = int(text["num_hidden_layers"])
        kv_heads = int(text.get("num_key_value_heads") or heads)
        head_size = int(text.get("head_dim") or width // heads)
        if min(heads, layers, kv_heads, head_size) < 1:
            return None
        attention = 2 * width * head_size * (heads + kv_heads)
        weight_bytes = weight_bytes or _estimate_weights(text, layers, width, attention)
    except (AttributeError, KeyError, TypeError, ValueError, ArithmeticError):
        return None
    return Shape(str(config.get("model_type")), layers, heads, kv_heads, head_size, weight_bytes)


def _estimate_weights(config: dict[str, Any], layers: int, width: int, attention: int) -> int | None:
    """Estimate the bytes of a transformer with gated feed-forward layers, as nearly all have."""
    experts = config.get("num_local_experts") or config.get("num_experts") or config.get("n_routed_experts") or 1
    inner = config.get("moe_intermediate_size") or config.get("intermediate_size")
    quantised = config.get("quantization_config")
    # Where the method states no width, the narrowest is assumed: a false alarm is worse than none.
    bits = (quantised.get("bits") or (8 if quantised.get("quant_method") == "fp8" else 4)) if quantised else 16
    if not inner:
        return None
    embeddings = int(config.get("vocab_size", 0)) * width * (1 if config.get("tie_word_embeddings", True) else 2)
    return layers * (attention + 3 * width * int(inner) * int(experts)) * int(bits) // 8 + embeddings * 2
