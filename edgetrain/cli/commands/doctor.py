"""edgetrain doctor"""

import click

from edgetrain.cli import next_step
from edgetrain.cli.options import json_option
from edgetrain.errors import EdgetrainError


@click.command(epilog="Example: edgetrain doctor")
@json_option
def command(as_json: bool) -> None:
    """Check versions, compilers, emulators, ports and permissions, and say what fixes each.

    It fails only if training cannot work.
    """
    from edgetrain.cli.checkup import check_up
    from edgetrain.report.terminal import print_fields, print_json

    findings = check_up()
    if as_json:
        print_json({"checks": [finding._asdict() for finding in findings]})
    else:
        print_fields({finding.subject: finding.found for finding in findings})
        fixes = dict.fromkeys(finding.fix for finding in findings if finding.fix)
        print("\nTo get what is missing:" if fixes else "\nNothing is missing.", *fixes, sep="\n  ")
    for finding in findings:
        if finding.essential:
            raise EdgetrainError(f"{finding.subject}: {finding.found}; run {finding.fix}")
    next_step.suggest("see it all work", "demo")
