"""edgetrain merge"""

from __future__ import annotations

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgetrain.cli import next_step, options
from edgetrain.cli.help import Grouped

if TYPE_CHECKING:
    from edgetrain.learning.merging import Merged

_log = logging.getLogger(__name__)
_MOST_WARNINGS = 20


def _show(result: Merged, output: Path | None, as_json: bool) -> None:
    from edgetrain.report.merging import device_section, merge_facts, merge_fields, why_left_out
    from edgetrain.report.sections import print_sections
    from edgetrain.report.terminal import print_fields, print_json

    for device in [each for each in result.devices if why_left_out(each)][:_MOST_WARNINGS]:
        _log.warning("left out %s: %s", device.name, why_left_out(device))
    if as_json:
        print_json(merge_facts(result))
    else:
        print_sections([device_section(result)])
        print()
        print_fields(merge_fields(result) | ({"Wrote": str(output)} if output else {}))


@click.command(
    cls=Grouped,
    first="--output --test --report",
    epilog="Example: edgetrain merge base.safetensors pulled/ -o next.safetensors --test walks.csv",
)
@click.argument("base", type=options.PATH)
@click.argument("learnt", nargs=-1, required=True)
@options.model_output_option
@click.option("--test", metavar="DATA", help="Score each, and refuse a merge worse than BASE.")
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Also write it as a page.")
@options.reading_options
@options.json_option
def command(
    base: Path,
    learnt: tuple[str, ...],
    output: Path,
    test: str | None,
    report: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Merge what many devices have learnt from BASE into one model.

    LEARNT is a model from 'pull', 'stream --learn' or 'run --learn', a state as model_read_state
    gives it, a folder of those, or - for states on standard input.
    """
    from edgetrain.api.merging import WorseMergeError, merge
    from edgetrain.cli.model_output import claim_anew
    from edgetrain.data.options import ReadOptions
    from edgetrain.data.sources import read_data
    from edgetrain.files import write_file
    from edgetrain.learning.convert import as_on_a_computer
    from edgetrain.model.file import load_model, save_model
    from edgetrain.outputs import MODEL, PAGE, Output, check_outputs
    from edgetrain.report.merging import merge_page

    outputs = Output("-o", output, MODEL), Output("--report", report, PAGE)
    check_outputs(*outputs, reads=[*learnt, test])
    claim_anew(output, base)
    start = as_on_a_computer(load_model(base))
    rows = read_data(test, ReadOptions(**reading), start.spec.schema).to_score if test else None
    try:
        result = merge(start, learnt, rows)
    except WorseMergeError as error:
        with redirect_stdout(sys.stderr):
            _show(error.result, None, as_json=False)
        if report:
            write_file(report, merge_page(output.name, error.result))
        raise
    save_model(result.model, output)
    if report:
        write_file(report, merge_page(output.name, result))
    _show(result, output, as_json)
    if not test:
        _log.info("A merge of few devices can be worse than its base; --test DATA checks that.")
    next_step.suggest("send it to a board", "push", next_step.named(output), "--port", "PORT")
