"""A sparse model's score in words, beside what a guess would score."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from edgetrain.model.schema import Schema
from edgetrain.report.sections import Section, cells, print_sections
from edgetrain.report.terminal import print_fields, print_table
from edgetrain.text import counted

Score = Mapping[str, Any]

_log = logging.getLogger(__name__)
_MOST_NAMED = 12
_FALL = 0.1  # of a recall, that is worth a warning
_MOST_CLASSES_IN_MATRIX = 30
_GUESSES = {"mean": "always the mean", "last value": '"the last value stays"'}


def some_of(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _fit(score: Score) -> str:
    return f"RMSE {score['rmse']:.4g}, R2 {_figure(score['r2'], '.4f')}"


def figures(score: Score) -> str:
    if "accuracy" in score:
        return f"accuracy {score['accuracy']:.2%}"
    if "auc" not in score:
        return _fit(score)
    styles = {
        "detected": "{:.1%} of anomalies detected",
        "false_alarms": "{:.1%} false alarms",
        "auc": "AUC {:.3f}",
    }
    return ", ".join(text.format(score[k]) for k, text in styles.items() if score[k] is not None)


def noun_for(schema: Schema) -> str:
    """What a model gives one answer for."""
    return "window" if schema.cut else "picture" if schema.picture else "row"


def headline(score: Score, noun: str = "row") -> str:
    return f"{figures(score)} on {counted(score['samples'], noun)}"


def guess(score: Score) -> str:
    if "accuracy" in score:
        return f"always {score['baseline_label']!r} scores {score['baseline_accuracy']:.2%}"
    return f"{_GUESSES[score['baseline']]} has RMSE {score['baseline_rmse']:.4g}"


def likely(score: Score, noun: str) -> str:
    low, high = (format(end, ".1%" if "accuracy" in score else ".4g") for end in score["interval"])
    units = f"the {noun}s"
    if groups := score["groups"]:
        units = "1 recording or group" if groups == 1 else f"{groups:,} recordings or groups"
    return f"{low} to {high} (95% interval, counting {units})"


def score_fields(name: str, score: Score, noun: str = "row") -> dict[str, str]:
    """The headline under `name`, and then what is needed to judge it."""
    fields = {name: headline(score, noun)}
    if score.get("interval"):
        fields["Likely"] = likely(score, noun)
    if "baseline" in score:
        fields["Guessing"] = guess(score)
    if tested := [c for c in score.get("classes", ()) if c["samples"]]:
        if len(tested) > _MOST_NAMED:
            tested.sort(key=lambda c: c["recall"])
        fields["Recall"] = some_of([f"{c['label']}: {c['recall']:.0%}" for c in tested])
    if len(targets := score.get("targets", ())) > 1:
        for target in targets[:_MOST_NAMED]:
            guessed = f"guessing has RMSE {target['baseline_rmse']:.4g}"
            fields[f"  {target['name']}"] = f"{_fit(target)}; {guessed}"
    return fields


def warn_of_weakness(score: Score, schema: Schema) -> None:
    """Says what a good-looking headline may hide."""
    if missed := [repr(c["label"]) for c in score.get("classes", ()) if c["recall"] == 0]:
        _log.warning(
            "the model never finds the class %s; record more of it, "
            "or train with --class-weights balanced",
            some_of(missed),
        )
    cure = "look for the cause with 'edgetrain check', or record more"
    if "accuracy" in score and score["accuracy"] <= score["baseline_accuracy"] < 1:
        _log.warning("the model is no better than guessing, as %s; %s", guess(score), cure)
    if score.get("auc") is not None and score["auc"] <= 0.5:
        _log.warning("the model is no better than guessing, which has an AUC of 0.5; %s", cure)
    targets = score.get("targets", ())
    if beaten := [repr(t["name"]) for t in targets if t["rmse"] >= t["baseline_rmse"] > 0]:
        cure = "try another --window or --ahead, or record more" if schema.forecast else cure
        guessed = _GUESSES[score["baseline"]]
        _log.warning("for %s the model is no better than %s; %s", some_of(beaten), guessed, cure)


def warn_of_losses(before: Score, after: Score) -> None:
    """Names the classes that learning has harmed, which a better headline would hide."""
    pairs = zip(before.get("classes", ()), after.get("classes", ()), strict=True)
    if fallen := [
        f"{old['label']!r} from {old['recall']:.0%} to {new['recall']:.0%}"
        for old, new in pairs
        if old["samples"] and (old["recall"] - new["recall"]) > max(_FALL, 1.5 / old["samples"])
    ]:
        _log.warning("recall fell for %s; teach more examples of that", some_of(fallen))


def class_section(classes: Sequence[Score], noun: str) -> Section:
    rows = [
        cells(c["label"], c["samples"], _figure(c["precision"], ".1%"), _figure(c["recall"], ".1%"))
        for c in classes
    ]
    return Section(("Class", f"{noun.title()}s", "Precision", "Recall"), rows)


def print_score(score: Score, noun: str) -> None:
    fields = score_fields("Score", score, noun)
    fields.pop("Recall", None)  # the table has it
    print_fields(fields)
    if not (classes := score.get("classes")):
        return
    print()
    print_sections([class_section(classes, noun)])
    if len(classes) > _MOST_CLASSES_IN_MATRIX:
        print("\nThe confusion matrix is too wide to print; --json has it.")
        return
    labels = [c["label"] for c in classes]
    print("\nConfusion matrix: a row for each true class, a column for each predicted class")
    rows = ((label, *counts) for label, counts in zip(labels, score["confusion"], strict=True))
    print_table(("", *labels), rows)
