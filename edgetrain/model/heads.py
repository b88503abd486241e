"""The heads by the names that a model file gives them."""

from typing import Literal

from edgetrain.ops.anomaly import Anomaly
from edgetrain.ops.head import Head, Logits, LogSoftmax, Quantities, QuickSoftmax, Sigmoid, Softmax
from edgetrain.ops.normal_states import NormalStates

HeadName = Literal[
    "softmax",
    "sigmoid",
    "linear",
    "anomaly",
    "log-softmax",
    "logits",
    "quick-softmax",
    "normal-states",
]

HEADS: dict[HeadName, type[Head]] = {
    "softmax": Softmax,
    "sigmoid": Sigmoid,
    "linear": Quantities,
    "anomaly": Anomaly,
    "normal-states": NormalStates,
    "log-softmax": LogSoftmax,
    "logits": Logits,
    "quick-softmax": QuickSoftmax,
}
# What a network that is trained for a task ends in, unless its loss calls for another.
USUAL_HEADS: dict[str, HeadName] = {
    "classify": "softmax",
    "regress": "linear",
    "anomaly": "anomaly",
}
