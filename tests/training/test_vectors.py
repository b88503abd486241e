"""The hot loops' assembly: NEON on a Pi, SSE or AVX on a PC."""

import platform
import re

import numba
import numpy as np
import pytest

from edgetrain.layout.onn_maps import map_buffers
from edgetrain.memory.arena import Arena
from edgetrain.memory.plan import lay_out
from edgetrain.onn import sum_pool
from edgetrain.onn.network import OnnNetwork
from edgetrain.sparse.kernels import step
from edgetrain.training import optimizer
from tests.onn.networks import spec_of
from tests.sparse_setup import make_trainer

_ARM = r"\bfm(?:ul|la|ls)(?:\.4s)?\s+v\d", r"\bf(?:mul|madd|msub)\s+s\d"
_X86 = r"\bv?(?:mul|fn?madd\d+)ps\b", r"\bv?(?:mul|fn?madd\d+)ss\b"
VECTOR_PRODUCT, SCALAR_PRODUCT = _ARM if platform.machine() in ("aarch64", "arm64") else _X86


def use_sparse_kernels():
    trainer = make_trainer(batch_size=32)
    trainer.add_gradient(np.arange(32, dtype=np.uint32), 32)
    optimizer.update(trainer.optimizer, 0.1, 0)


def use_onn_kernels():
    spec = spec_of((3, (0,) * 4), (3, (2,)))
    arena = Arena(
        lay_out(
            [*optimizer.optimizer_buffers("sgd", spec.weights), *map_buffers(spec, 9, 11, True)], 64
        )
    )
    network = OnnNetwork(spec, arena, 9, 11, learning=True)
    network.forward()
    network.backward(np.zeros(99, np.float32), 1.0)


@pytest.mark.parametrize(
    ("kernel", "use"),
    [
        (step.add_gradient, use_sparse_kernels),
        (optimizer.update, use_sparse_kernels),
        (sum_pool.sum_products, use_onn_kernels),
        (sum_pool.sum_products_backward, use_onn_kernels),
        (sum_pool.sum_nodal, use_onn_kernels),
    ],
    ids=lambda value: value.__name__,
)
def test_products_are_made_in_vector_registers(kernel, use):
    use()
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)  # a cached kernel has no assembly
    fresh.compile(signature := kernel.signatures[-1])
    assembly = fresh.inspect_asm(signature)
    vector, scalar = (len(re.findall(each, assembly)) for each in (VECTOR_PRODUCT, SCALAR_PRODUCT))
    assert vector >= max(4, scalar / 2)
