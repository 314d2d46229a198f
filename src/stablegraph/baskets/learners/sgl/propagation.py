"""The product D^-½·Â·D^-½·X of Equation 3, in a dense and a sparse form."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse import triu
from torch import Tensor
from torch.nn.functional import embedding_bag

from stablegraph.baskets.learners.sgl.graphs import Matrix
from stablegraph.data.arrays import Array, offsets

Propagation = Callable[[Tensor], Tensor]
_LEAST_DEGREE = 1e-12


class _SymmetricGradient(torch.autograd.Function):
    """Passes `product` on, and gives `features` their gradient by the same product, as the matrix is symmetric.

    Torch's own gradient sorts the entries on every call, and takes ten times as long.
    """

    @staticmethod
    def forward(context: Any, product: Tensor, features: Tensor, multiply: Propagation) -> Tensor:
        context.multiply = multiply
        return product.view_as(product)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, context.multiply(gradient.contiguous()), None


class TrainableLinks:
    """Undirected links, laid out so that any weights on them give a differentiable propagation."""

    def __init__(self, lower: Array, higher: Array, size: int, dense: bool, device: torch.device) -> None:
        rows, columns = np.concatenate([lower, higher]), np.concatenate([higher, lower])
        order = np.argsort(rows, kind="stable")
        self._size, self._dense = size, dense
        self._link_of, self._rows, self._columns, self._indptr = (
            torch.as_tensor(array, dtype=torch.int64, device=device)
            for array in (
                order % max(len(lower), 1),
                rows[order],
                columns[order],
                offsets(np.bincount(rows, None, size)),
            )
        )

    def propagation(self, weights: Tensor, self_loop: float) -> Propagation:
        """Â is the graph over its mean degree, plus `self_loop` on the diagonal."""
        unit = weights * (self._size / (2 * weights.sum()).clamp(min=_LEAST_DEGREE))
        entries = unit.index_select(0, self._link_of)
        degree = entries.new_full((self._size,), self_loop).index_add(0, self._rows, entries)
        scale = torch.where(degree > 0, degree.clamp(min=_LEAST_DEGREE).rsqrt(), 0)[:, None]
        multiply = self._dense_product(entries) if self._dense else self._sparse_product(entries)

        def propagate(features: Tensor) -> Tensor:
            scaled = scale * features
            return scale * (multiply(scaled) + self_loop * scaled)

        return propagate

    def _dense_product(self, entries: Tensor) -> Propagation:
        flat = entries.new_zeros(self._size**2).scatter(0, self._rows * self._size + self._columns, entries)
        return flat.view(self._size, self._size).matmul

    def _sparse_product(self, entries: Tensor) -> Propagation:
        def multiply(features: Tensor) -> Tensor:
            # A weighted bag of rows is a sparse product, and is three times as fast as torch's sparse tensors.
            return embedding_bag(
                self._columns, features, self._indptr, mode="sum", per_sample_weights=entries, include_last_offset=True
            )

        attach: Callable[..., Tensor] = _SymmetricGradient.apply
        return lambda features: attach(multiply(features.detach()), features, multiply)


def fixed_propagation(graph: Matrix, self_loop: float, dense: bool, device: torch.device) -> Propagation:
    upper = triu(graph, 1, format="coo")
    weights = torch.as_tensor(upper.data, dtype=torch.float32, device=device)
    return TrainableLinks(upper.row, upper.col, graph.shape[0], dense, device).propagation(weights, self_loop)
