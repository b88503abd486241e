"""Sparse models, in words."""

from edgetrain.layout.compact import unread_columns
from edgetrain.model.model import Model
from edgetrain.model.sparse_spec import SparseSpec
from edgetrain.report.anomalies import anomaly_fields
from edgetrain.report.events import decision_fields
from edgetrain.report.scores import some_of


def unread_names(model: Model[SparseSpec]) -> list[str]:
    return [model.spec.schema.column_name(n) for n in unread_columns(model)]


def model_fields(model: Model[SparseSpec]) -> dict[str, str]:
    spec, origin = model.spec, model.origin
    fills = ", ".join(
        "dense" if layer.is_dense else f"{layer.weights / layer.pairs:.1%}" for layer in spec.layers
    )
    shape = "-".join(map(str, spec.widths))
    kind = f" {spec.precision}" if not spec.learns_all else ""
    fields = {"Network": f"{shape} ({fills}), {spec.weights:,}{kind} weights"}
    if spec.states:
        fields = {}
    if spec.body:
        fields["Network"] = f"{spec.weights:,}{kind} weights: convolutions, then {shape} ({fills})"
        fields["Body"] = "; ".join(op.describe() for op in spec.body)
    if (learning := spec.learning) and not spec.states:
        arithmetic = "fixed point" if learning.arithmetic == "fixed" else "floats"
        how = f"with {learning.replay_rows} replay rows a class"
        how = "from each class's mean" if learning.by_means else how
        fields["Learns"] = (
            f"{'every layer' if spec.learns_all else 'its last layer'} in {arithmetic}, "
            f"{how}; "
            f"{model.arrays['learning.steps'][0]:,} lessons so far"
        )
    if window := spec.schema.window:
        fields["Window"] = (
            f"{window.length} samples of {spec.schema.channels} channels, every {window.hop}"
            + (f", at {window.rate:g} Hz" if window.rate else "")
            + (
                f", stored {spec.features.merge} as one"
                if spec.features and spec.features.merge > 1
                else ""
            )
            + (f"; it reads {spec.front.describe()}" if spec.front else "")
        )
    fields |= decision_fields(spec) | anomaly_fields(model)
    if {"method", "optimizer"} <= origin.keys():
        names = ("epochs", "batch_size", "learning_rate", "weight_decay", "dropout", "l1", "l2")
        numbers = (f"{n.replace('_', ' ')} {origin[n]:.3g}" for n in names if origin.get(n))
        fields["Method"] = ", ".join((origin["method"], origin["optimizer"], *numbers))
    if augment := origin.get("augment"):
        fields["Augmented"] = f"by {augment}"
    if spec.frozen and (unread := unread_names(model)):  # or else the chip may yet wire them
        fields["Never reads"] = (
            f"{len(unread)} of {spec.schema.channels} columns: {some_of(unread)}"
        )
    return fields
