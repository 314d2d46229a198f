"""A small ridge regression for each item, on its neighbours alone."""

import numpy as np

from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import bare_kernel, dense_inner, prefetch

_TOLERANCE = 1e-3  # of the residual's norm, relative to where it starts
_MOST_STEPS = 50
_STIFFENING = 1.5  # the factor on the diagonal of a system that did not converge
_MOST_TRIES = 25  # by then the diagonal outweighs the rest of its row, even with 2,000 neighbours
_LANES = 16  # values in a vector register, and in a line of the cache
_AHEAD = 4  # neighbours whose rows are fetched from memory before they are needed


@dense_inner
def _solve(matrix: Array, size: int, stride: int, work: Array) -> bool:
    """Conjugate gradients with a diagonal preconditioner, from the right side in `work[0]` to a result in `work[1]`.

    Returns whether they converged.
    """
    residual, solution, direction, product, inverse = work[0], work[1], work[2], work[3], work[4]
    for at in range(stride):
        solution[at] = direction[at] = product[at] = 0
    remaining = np.float32(0)
    for at in range(size):
        inverse[at] = np.float32(1) / matrix[at * stride + at]
        direction[at] = residual[at] * inverse[at]
        remaining += residual[at] * direction[at]
    goal = remaining * _TOLERANCE**2
    for _ in range(_MOST_STEPS):
        curvature = np.float32(0)
        for row in range(size):
            total, start = np.float32(0), np.uint64(row * stride)
            for at in range(np.uint64(stride)):
                total += matrix[start + at] * direction[at]
            product[row] = total
            curvature += total * direction[row]
        # Leaving out weak covariances can make the matrix indefinite, or nearly so.
        diagonal_part = np.float32(0)
        for at in range(size):
            diagonal_part += direction[at] * direction[at] / inverse[at]
        if curvature <= 0.05 * diagonal_part:
            break
        step = remaining / curvature
        previous = remaining
        remaining = np.float32(0)
        for at in range(size):
            solution[at] += step * direction[at]
            residual[at] -= step * product[at]
            remaining += residual[at] * residual[at] * inverse[at]
        if remaining <= goal:
            break
        for at in range(size):
            direction[at] = residual[at] * inverse[at] + remaining / previous * direction[at]
    return bool(remaining <= goal)


@bare_kernel
def _regress(
    neighbours: SparseRows,
    covariances: SparseRows,
    diagonal: Array,
    scratch: tuple[Array, Array, Array, Array],
    coefficients: Array,
) -> None:
    matrix, work, scattered, slot_of = scratch
    for row in range(len(neighbours.indptr) - 1):
        start = neighbours.indptr[row]
        size = neighbours.indptr[row + 1] - neighbours.indptr[row]
        stride = (size + _LANES - 1) // _LANES * _LANES
        chosen = neighbours.indices[start : start + size]
        for slot, neighbour in enumerate(chosen):
            slot_of[neighbour] = slot + 1
            prefetch(covariances.indptr, neighbour)
        for slot, neighbour in enumerate(chosen):
            later = chosen[min(slot + _AHEAD, size - 1)]
            for at in range(covariances.indptr[later], covariances.indptr[later + 1] + _LANES, _LANES):
                prefetch(covariances.indices, at)
                prefetch(covariances.data, at)
            for at in range(np.uint64(covariances.indptr[neighbour]), np.uint64(covariances.indptr[neighbour + 1])):
                scattered[slot_of[np.uint32(covariances.indices[at])]] = covariances.data[at]
            for at in range(np.uint64(stride)):
                matrix[np.uint64(slot * stride) + at] = scattered[at + np.uint64(1)]
                scattered[at + np.uint64(1)] = 0
        for slot, neighbour in enumerate(chosen):
            slot_of[neighbour] = 0
            for other in range(slot):
                below = np.uint64(slot * stride + other)
                above = np.uint64(other * stride + slot)
                matrix[below] = matrix[above] = matrix[below] + matrix[above]
            matrix[slot * stride + slot] = diagonal[neighbour]
        for _ in range(_MOST_TRIES):
            for slot in range(size):
                work[0, slot] = neighbours.data[start + slot]
            if _solve(matrix, size, stride, work):
                break
            for slot in range(size):
                matrix[slot * stride + slot] *= _STIFFENING
        for slot in range(size):
            coefficients[start + slot] = work[1, slot]


def regress_block(shared: tuple[SparseRows, Array], neighbours: SparseRows) -> SparseRows:
    """For each row, solve (S_NN with the given diagonal)·β = the row's values, over the row's columns N.

    A system that does not converge is solved again with a larger diagonal, which is a larger ridge for that row alone.
    """
    covariances, diagonal = shared
    coefficients = np.empty_like(neighbours.data)
    side = int(np.diff(neighbours.indptr).max(initial=0)) + _LANES
    matrix = np.empty(side * side, np.float32)
    work = np.empty((5, side), np.float32)
    slot_of = np.zeros(len(diagonal), np.uint16)  # counted from 1, with 0 for an item outside N
    scratch = matrix, work, np.zeros(side + 1, np.float32), slot_of
    _regress(neighbours, covariances, diagonal, scratch, coefficients)
    return neighbours._replace(data=coefficients)
