"""Graphs that look like a plain MLP and are not: each agrees with onnxruntime, or is refused."""

import numpy as np
import onnx
import pytest

from edgetrain import EdgetrainError, import_onnx
from tests.interop.graphs import FLOAT, Chain, in_onnxruntime, outputs_of

ROWS = np.random.default_rng(0).integers(0, 256, (9, 6))


def saved(chain, path, kind=np.float32, change=lambda graph: None):
    model = onnx.load(chain.save(path))
    model.graph.input[0].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(
        np.dtype(kind)
    )
    change(model.graph)
    onnx.save(model, path)
    return path


def assert_agrees(path, kind=np.float32):
    expected = in_onnxruntime(path, ROWS.astype(kind))[0]
    found = outputs_of(import_onnx(path, "regress"), ROWS.astype(np.float32))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "constants",
    [
        (np.float32(0.1), np.uint8(128)),
        (np.float32(0.5),),
        (np.linspace(0.1, 1, 6, dtype=np.float32), np.arange(6, dtype=np.uint8)),
    ],
)
def test_a_dequantised_input(tmp_path, constants):
    chain = Chain()("DequantizeLinear", ..., *constants).dense(6, 2)
    assert_agrees(saved(chain, tmp_path / "m", np.uint8), np.uint8)


@pytest.mark.parametrize(("operator", "kind"), [("Div", np.int64), ("Add", np.uint8)])
def test_whole_numbers_that_round_or_wrap_are_refused(tmp_path, operator, kind):
    chain = Chain()(operator, ..., kind(7))("Cast", to=FLOAT).dense(6, 2)
    with pytest.raises(EdgetrainError, match=f"applies {operator} to {kind.__name__}"):
        import_onnx(saved(chain, tmp_path / "m", kind))


def test_nodes_after_the_output_are_left_out(tmp_path):
    chain = Chain().dense(6, 3)
    output = chain.last
    chain("Relu").dense(3, 2)("Erf").last = output
    assert_agrees(saved(chain, tmp_path / "m"))


@pytest.mark.parametrize("opset", [7, 10])
def test_an_older_dropout(tmp_path, opset):
    chain = Chain(opset=opset).dense(6, 3)("Dropout", ratio=0.5).dense(3, 2)
    assert_agrees(saved(chain, tmp_path / "m"))


def test_an_output_without_a_shape(tmp_path):
    def forget(graph):
        graph.output[0].type.tensor_type.ClearField("shape")

    assert_agrees(saved(Chain().dense(6, 2), tmp_path / "m", change=forget))
