"""Every option of a measurement, declared once for the command line, Python and notebooks."""

import re
from dataclasses import dataclass

from wordgeom.errors import WordgeomError
from wordgeom.option_set import OptionSet, flag, option


@dataclass(frozen=True)
class Options(OptionSet):
    """The defaults are the `standard` protocol."""

    protocol: str = option(
        "standard",
        "the paper's definitions, or the recipe behind its author's released statistics",
        group="method",
        choices=("standard", "released"),
    )
    words: str = option(
        "unicode",
        "cut words at Unicode word boundaries, or at white space",
        group="method",
        choices=("unicode", "whitespace"),
    )
    pooling: str = option(
        "mean",
        "which of a word's pieces make its vector",
        group="method",
        choices=("mean", "first", "last"),
    )
    start_token: str = option(
        "auto",
        "auto gives a causal model a start token; none puts nothing before the first word",
        group="method",
        choices=("auto", "none"),
    )
    layers: str | None = option(None, "such as 0,6,12 or 0-4; else all", group="method", kind=str)
    min_contexts: int = option(5, "sentences that a word must occur in", group="method", least=2)
    seed: int = option(0, "seeds every sample", group="method", least=0)
    dtype: str = option(
        "float32",
        "the precision that the model runs in",
        group="method",
        choices=("float32", "bfloat16", "float16"),
    )
    scratch_gb: float = option(
        16.0, "disk for kept vectors; beyond it MEV samples words", group="method", least=0
    )

    column: str | None = option(
        None,
        "the text column of a table: a name or a number from 1, or several joined by commas",
        group="corpus",
        kind=str,
    )
    encoding: str | None = option(
        None, "such as cp1252, for a file that is not Unicode", group="corpus", kind=str
    )
    split_sentences: bool = option(False, "split each line or cell into sentences", group="corpus")
    language: str = option("en", "language code for splitting sentences", group="corpus")
    max_sentences: int | None = option(
        None, "use a seeded sample of this many sentences", group="corpus", kind=int, least=2
    )

    revision: str | None = option(
        None, "branch, tag or commit; the same as MODEL@REVISION", group="model", kind=str
    )
    device: str = option("auto", "auto, cpu, cuda, cuda:1, mps", group="model")
    device_map: str | None = option(
        None,
        "spread a large model over the GPUs, then memory, then disk",
        group="model",
        kind=str,
        choices=("auto", "balanced", "sequential"),
    )
    max_memory: str | None = option(
        None, "for --device-map, GB of weights on each: 0=10,1=20,cpu=60", group="model", kind=str
    )
    batch_tokens: int | None = option(
        None, "pieces in a batch; else chosen for the device", group="model", kind=int, least=1
    )
    trust_remote_code: bool = option(False, "run code that comes with the model", group="model")
    allow_pickle: bool = option(False, "load weights that are not safetensors", group="model")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.layer_numbers()
        if self.memory_limits() and not self.device_map:
            raise WordgeomError("--max-memory needs --device-map")
        if self.protocol == "released":
            for name in ("words", "pooling", "start_token"):
                if getattr(self, name) != getattr(Options, name):
                    raise WordgeomError(f"the released protocol fixes {flag(name)}; leave it out")

    def memory_limits(self) -> dict[int | str, int]:
        """In bytes, by a GPU's number or a device's name."""
        limits: dict[int | str, int] = {}
        for part in self.max_memory.lower().split(",") if self.max_memory else []:
            match = re.fullmatch(r"\s*(?:(cpu|mps)|(\d+))\s*=\s*(\d*\.?\d+)\s*(?:gb)?\s*", part)
            if not match:
                raise WordgeomError(f"--max-memory {self.max_memory!r} is not like 0=10,cpu=60")
            limits[match[1] or int(match[2])] = int(float(match[3]) * 1e9)
        return limits

    def layer_numbers(self) -> list[int] | None:
        if self.layers is None:
            return None
        numbers: set[int] = set()
        for part in self.layers.split(","):
            match = re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part)
            span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
            if not span:
                raise WordgeomError(f"--layers {self.layers!r} is not like 0,6,12 or 0-4")
            numbers.update(span)
        return sorted(numbers)
