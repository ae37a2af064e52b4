"""python -m benchmarks [NAME...] writes the timings that the manual's performance page shows."""

import argparse
from pathlib import Path

import pandas as pd
import torch

from benchmarks.analogies import time_analogies
from benchmarks.measuring import time_measuring
from benchmarks.training import time_training
from wordgeom.models.devices import choose_device
from wordgeom.paths import book_sources
from wordgeom.studies.provenance import provenance
from wordgeom.studies.results import Result, write_result

BENCHMARKS = {"analogies": time_analogies, "measure": time_measuring, "training": time_training}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=book_sources() / "book" / "timings")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    device = choose_device(arguments.device)
    run = {"threads": torch.get_num_threads(), **provenance()}
    if device.type == "cuda":
        run["gpu"] = torch.cuda.get_device_name(device)
    for name in arguments.names or BENCHMARKS:
        table = pd.DataFrame(BENCHMARKS[name](device))
        folder = arguments.out / f"{name}-{device.type}"
        folder.mkdir(parents=True, exist_ok=True)
        write_result(Result({"timings": table}, run), folder)
        print(table.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
