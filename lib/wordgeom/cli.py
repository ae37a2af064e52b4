"""The command line: arguments in, one call to the library, and short errors out."""

import io
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any

import wordgeom
from wordgeom.errors import COMMAND_LINE, WordgeomError, notify
from wordgeom.options.flags import command_line
from wordgeom.runtime.launch import launch


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> None:
        arguments = vars(command_line().parse_args(argv))
        command = _COMMANDS[arguments.pop("command")]
        if launch().size > 1 and command is not _measure:
            raise WordgeomError("only measure can be shared among processes; leave out torchrun")
        command(**arguments)

    return exit_status_of(run)


def exit_status_of(command: Callable[[], None]) -> int:
    """Run a command, and turn a user's mistake into a line on standard error and a status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared
    if isinstance(sys.stdout, io.TextIOWrapper):  # pieces such as "Ġ" fit few legacy consoles
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ[COMMAND_LINE] = "1"
    try:
        command()
    except WordgeomError as error:
        notify(f"error: {error}")
        return 2
    except BrokenPipeError:
        return 1
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        notify(f"error: {error.strerror or error}{where}")
        return 2
    except KeyboardInterrupt:
        notify("interrupted")
        return 130
    finally:
        del os.environ[COMMAND_LINE]
    return 0


def make_results() -> int:
    """Run `make results`, which is for a checkout and so is no command of the package."""
    from wordgeom.site.build import measure_missing_results

    return exit_status_of(lambda: measure_missing_results(next(iter(sys.argv[1:]), None)))


def _build(**arguments: Any) -> None:
    print(f"The book is at {wordgeom.build(**arguments) / 'index.html'}")


def _measure(**arguments: Any) -> None:
    leads = launch().rank == 0
    if arguments["check"]:
        if leads:
            print(wordgeom.measure(**arguments))
        return
    outcome = wordgeom.measure(distributed=True, **arguments)
    if not leads:
        return
    from wordgeom.metrics.measures import BETWEEN_TEXTS, shown
    from wordgeom.storage.results import main_columns

    if "groups" in outcome.tables:
        table = outcome.groups[["group", "layer", *shown(BETWEEN_TEXTS, outcome.groups)]]
    else:
        table = main_columns(outcome.layers)
    _print(table, arguments["out"])


def _print_differences(outcome: Any, out: str | None) -> None:
    from wordgeom.metrics.measures import BETWEEN_MODELS, BETWEEN_TEXTS, shown

    usual = BETWEEN_TEXTS if "corpora" in outcome.run else BETWEEN_MODELS
    measures = outcome.layers["measure"]
    rows = outcome.layers[measures.isin(shown(usual, measures.unique()))]
    _print(rows.drop(columns="layer_b"), out)
    for name, (a, b) in outcome.run["inputs_differ"].items():
        print(f"The inputs differ in their {name}: {a} for A, and {b} for B")


def _compare_corpora(**arguments: Any) -> None:
    from wordgeom.figures.plot import SIGNIFICANT

    outcome = wordgeom.compare_corpora(**arguments)
    _print_differences(outcome, arguments["out"])
    words = outcome.words.drop_duplicates("word")
    moved = words["word"][words["p_adjusted"] <= SIGNIFICANT]
    if moved.empty:
        print(f"\nNo word moved, allowing for the {len(words):,} words tried")
    else:
        print(f"\n{len(moved):,} of {len(words):,} words moved, led by: {', '.join(moved[:10])}")


def _compare(**arguments: Any) -> None:
    outcome = wordgeom.compare(**arguments)
    _print_differences(outcome, arguments["out"])
    moved = outcome.words[outcome.words["difference"] != 0]["word"][:10]
    print(f"\nThe words whose SelfSim moved most: {', '.join(moved) or 'none'}")


def _track(**arguments: Any) -> None:
    from wordgeom.metrics.measures import BETWEEN_MODELS, shown

    steps = wordgeom.track(**arguments).steps
    _print(steps[["step", "layer", *shown(BETWEEN_MODELS, steps)]], arguments["out"])


def _print(table: Any, out: str | None) -> None:
    print(table.to_string(index=False, float_format="{:z.3f}".format, na_rep="undefined"))
    if out:
        print(f"The whole tables, a picture and run.json are in {out}", file=sys.stderr)


def _distil(**arguments: Any) -> None:
    wordgeom.distil(**arguments)


def _train(**arguments: Any) -> None:
    wordgeom.train(**arguments)


def _evaluate(as_json: bool, **arguments: Any) -> None:
    from wordgeom.static.report import score_report

    table = wordgeom.evaluate(**arguments)
    print(_json_rows(table) if as_json else score_report(table))


def _probe(as_json: bool, **arguments: Any) -> None:
    table = wordgeom.probe(**arguments)
    accuracy = table.pivot_table("accuracy", "layer", "task", sort=False)
    accuracy.loc["majority"] = table.groupby("task")["majority"].first()
    text = accuracy.reset_index().to_string(index=False, float_format="{:.3f}".format)
    print(_json_rows(table) if as_json else text)


def _json_rows(table: Any) -> str:
    """Write a table as a list of JSON objects, with null for an undefined value."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return json.dumps(rows, indent=2, allow_nan=False)


def _fetch(names: list[str]) -> None:
    for found in wordgeom.fetch(*names):
        print(f"{found.name:<18}{found.size / 1e6:>7.1f} MB  {found.state:<13}{found.licence}")


_COMMANDS: dict[str, Callable[..., None]] = {
    "build": _build,
    "measure": _measure,
    "compare-corpora": _compare_corpora,
    "compare": _compare,
    "track": _track,
    "distil": _distil,
    "train": _train,
    "evaluate": _evaluate,
    "probe": _probe,
    "fetch": _fetch,
}
