"""edgetrain monitor"""

from pathlib import Path

import click

from edgetrain.cli import next_step
from edgetrain.cli.help import Grouped
from edgetrain.cli.options import DURATION, PATH, json_option
from edgetrain.cli.serial_options import listening_options


@click.command(
    cls=Grouped,
    first="--port --model --log",
    epilog="Example: edgetrain monitor --port /dev/ttyACM0 --log run.jsonl",
)
@listening_options
@click.option("--seconds", type=DURATION, help="Stop this long after the board first speaks.")
@click.option("--log", "log_path", type=PATH, metavar="FILE", help="Add to a .csv or .jsonl file.")
@click.option("--model", "model_path", type=PATH, help="The board's model, for its names.")
@click.option("--feed", metavar="DATA", help="Send these rows to the firmware of 'flash'.")
@json_option
def command(
    port: str,
    baud: int,
    timeout: float,
    reconnect: float,
    seconds: float | None,
    log_path: Path | None,
    model_path: Path | None,
    feed: str | None,
    as_json: bool,
) -> None:
    """Show a board's channels, class scores, metrics and text as they come.

    With --json it shows nothing, and counts them.
    """
    from collections import Counter
    from contextlib import ExitStack, closing

    from edgetrain.bridge.listener import listen
    from edgetrain.bridge.messages import Report
    from edgetrain.bridge.report_log import ReportLog, kind_of
    from edgetrain.bridge.watch import fed, heard, within
    from edgetrain.errors import OptionError
    from edgetrain.files import check_distinct
    from edgetrain.model.file import load_model
    from edgetrain.report.monitor import report_view
    from edgetrain.report.terminal import print_json

    check_distinct(log_path, model_path, feed)
    model = load_model(model_path) if model_path else None
    schema = getattr(model and model.spec, "schema", None)
    outputs = schema.classes or schema.targets if schema else ()
    counts = Counter(dict.fromkeys(("sample", "prediction", "metric", "identity", "text"), 0))

    def take(reports: list[Report]) -> None:
        if log:
            log.add(reports)
        counts.update(kind_of(message) for _, message in reports)
        if show:
            show(reports)

    def end() -> None:
        take(listener.finish() if listener else [])
        if as_json:
            print_json(dict(counts))

    with ExitStack() as stack:
        log = stack.enter_context(closing(ReportLog(log_path, outputs))) if log_path else None
        listener = None
        if feed is None:
            listener = stack.enter_context(listen(port, baud, timeout, reconnect, greet=True))
            batches = heard(listener, model)
        elif schema:
            from edgetrain.data.sources import read_data
            from firmware_gen.running.devices import connect

            data = read_data(feed, schema=schema, targets=False).to_score
            device = stack.enter_context(connect(port, model, baud, timeout))
            batches = fed(device, schema, (row for x, _ in data.chunks() for row in x))
        else:
            raise OptionError("--feed needs the --model that the board holds, one that takes rows")
        show = None if as_json else stack.enter_context(report_view(port, outputs))
        try:
            for reports in within(seconds, batches):
                take(reports)
        except KeyboardInterrupt:
            end()
            raise
        end()
    words = *next_step.as_typed("port baud"), "--label", "NAME", "-o", "recordings.csv"
    next_step.suggest("record examples", "record", *words)
