"""The trainers that edgetrain is timed beside: ReLU, softmax, SGD with momentum, all in float32.

Each function builds a trainer and returns a callable that runs one epoch.
"""

import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import scipy.sparse

RATE, MOMENTUM = 0.001, 0.9  # at 0.01, the dense peers diverge at batch 2
Epoch = Callable[[], object]


def scipy_csr(
    x: np.ndarray, y: np.ndarray, widths: Sequence[int], links: Sequence[int], batch: int
) -> Epoch:
    """Sparse products by SciPy, and gradients for the existing links only."""
    rng = np.random.default_rng(0)
    matrices = []
    for (inputs, outputs), count in zip(pairwise(widths), links, strict=True):
        rows, columns = np.divmod(rng.choice(inputs * outputs, count, replace=False), inputs)
        values = rng.normal(0, np.sqrt(2 * outputs / count), count).astype(np.float32)
        matrices.append(scipy.sparse.csr_array((values, (rows, columns)), (outputs, inputs)))
    transposed = [matrix.T for matrix in matrices]  # views of the same weights
    targets = [np.repeat(np.arange(m.shape[0]), np.diff(m.indptr)) for m in matrices]
    sources = [matrix.indices.astype(np.intp) for matrix in matrices]
    biases = [np.zeros((width, 1), np.float32) for width in widths[1:]]
    velocities = [np.zeros_like(matrix.data) for matrix in matrices]
    bias_velocities = [np.zeros_like(bias) for bias in biases]

    def step(rows: np.ndarray) -> None:
        values = [np.ascontiguousarray(x[rows].T)]
        for matrix, bias in zip(matrices, biases, strict=True):
            sums = matrix @ values[-1] + bias
            values.append(sums if matrix is matrices[-1] else np.maximum(sums, 0))
        error = np.exp(values[-1] - values[-1].max(axis=0))
        error /= error.sum(axis=0)
        error[y[rows], np.arange(len(rows))] -= 1
        error /= len(rows)
        for n in reversed(range(len(matrices))):
            velocities[n] *= MOMENTUM
            velocities[n] += np.einsum(
                "kb,kb->k", error.take(targets[n], axis=0), values[n].take(sources[n], axis=0)
            )
            bias_velocities[n] *= MOMENTUM
            bias_velocities[n] += error.sum(axis=1, keepdims=True)
            if n:
                error = (transposed[n] @ error) * (values[n] > 0)
            matrices[n].data -= RATE * velocities[n]
            biases[n] -= RATE * bias_velocities[n]

    def epoch() -> None:
        order = rng.permutation(len(x))
        for start in range(0, len(x), batch):
            step(order[start : start + batch])

    return epoch


def pytorch_dense(x: np.ndarray, y: np.ndarray, widths: Sequence[int], batch: int) -> Epoch:
    import torch

    torch.set_num_threads(1)
    layers: list[torch.nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU()]
    network = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.SGD(network.parameters(), lr=RATE, momentum=MOMENTUM)
    samples, labels = torch.from_numpy(x), torch.from_numpy(y).long()

    def epoch() -> None:
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(samples[rows]), labels[rows]).backward()
            optimizer.step()

    return epoch


def sklearn_dense(x: np.ndarray, y: np.ndarray, widths: Sequence[int], batch: int) -> Epoch:
    from sklearn.neural_network import MLPClassifier

    network = MLPClassifier(
        tuple(widths[1:-1]),
        solver="sgd",
        batch_size=batch,
        learning_rate_init=RATE,
        momentum=MOMENTUM,
        nesterovs_momentum=False,
        random_state=0,
    )

    def epoch() -> None:
        with warnings.catch_warnings(action="ignore"):
            network.partial_fit(x, y, classes=np.arange(widths[-1]))

    return epoch
