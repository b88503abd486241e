"""What `check` found, for a terminal or as a page."""

from collections import defaultdict
from typing import Any

from edgetrain.diagnosis.checks import Diagnosis
from edgetrain.diagnosis.findings import Finding
from edgetrain.report.scores import some_of
from edgetrain.report.sections import Section
from edgetrain.report.terminal import print_fields
from edgetrain.text import printable

_TITLES = {
    "outlier": "Stray values",
    "duplicate": "Duplicates",
    "leak": "Leaks, which make a score too good",
    "rare-class": "Rare classes",
    "mixed-rates": "Mixed rates",
    "stuck": "Stuck channels",
    "clipped": "Clipped channels",
    "suspect-label": "Labels that look wrong",
}


def _summary(diagnosis: Diagnosis) -> dict[str, str]:
    read: dict[str, Any] = diagnosis.read
    rows = f"{read['samples']:,} " + (f"windows of {read['window']}" if read["window"] else "rows")
    rows += f" at {read['rate']:g} Hz" if read["rate"] else ""
    rows += f" from {read['files']:,} files" if read["files"] > 1 else ""
    rows += f", and {read['test_samples']:,} to test on" if read["test_samples"] else ""
    fields = {
        "Read": rows,
        "Inputs": some_of(read["inputs"]),
        "Task": f"{read['task']} {some_of(read['targets'])}",
    }
    if read["classes"]:
        fields["Classes"] = some_of([f"{name} ({n:,})" for name, n in read["classes"].items()])
    return fields | {"Findings": f"{len(diagnosis.findings) or 'none'}"}


def _by_title(diagnosis: Diagnosis) -> dict[str, list[Finding]]:
    groups = defaultdict(list)
    for finding in diagnosis.findings:
        groups[_TITLES.get(finding.kind, "Noticed while reading")].append(finding)
    return groups


def print_diagnosis(diagnosis: Diagnosis) -> None:
    print_fields(_summary(diagnosis))
    for note in diagnosis.read["notes"]:
        print(printable(note))
    for title, findings in _by_title(diagnosis).items():
        print(f"\n{title}")
        for finding in findings:
            print(f"  {printable(finding)}")


def diagnosis_page(name: str, diagnosis: Diagnosis) -> str:
    from edgetrain.report.blocks import Part
    from edgetrain.report.pages import page

    blocks = [
        Section((title, ""), [(each.where, each.message) for each in findings], text_columns=2)
        for title, findings in _by_title(diagnosis).items()
    ]
    if classes := diagnosis.read["classes"]:
        blocks.append(Section(("Class", "Examples"), [(c, f"{n:,}") for c, n in classes.items()]))
    inputs = [(", ".join(diagnosis.read["inputs"]),)]
    blocks.append(Section(("Inputs",), inputs, diagnosis.read["notes"]))
    return page(f"Check of {name}", _summary(diagnosis), Part("", blocks))
