"""Sparse adjacency matrices: choosing edges, then weighting them."""

import numpy as np
from scipy import sparse


def neighbour_matrix(nearest: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """[node, node] with `weights[i, k]` at `(i, nearest[i, k])`. Zero weights are not stored."""
    rows, ranks = np.nonzero(weights)
    entries = weights[rows, ranks].astype(np.float32)
    return sparse.csr_array((entries, (rows, nearest[rows, ranks])), shape=(len(nearest),) * 2)


def normalise(edges: sparse.csr_array) -> sparse.csr_array:
    """`D^-1/2 (A + I) D^-1/2`, with `D` the row sums of `A + I` (Kipf and Welling, 2017)."""
    looped = edges + sparse.eye_array(edges.shape[0])
    scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ looped @ scale, dtype=np.float32)
