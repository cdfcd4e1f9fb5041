import numpy as np
import torch
from scipy import sparse

from stationgcn.network.layers import Adjacency, GraphConvolution


def test_a_graph_convolution_and_its_gradient_equal_the_dense_product():
    matrix = sparse.csr_array(sparse.random_array((7, 7), density=0.4, rng=0, dtype=np.float32))
    torch.manual_seed(0)
    layer, values = GraphConvolution(3, 2, folds=2), torch.randn(2, 7, 5, 3, requires_grad=True)
    ours = layer(values, Adjacency(matrix, folds=2))
    dense = torch.einsum("ij,mjsf,mfo->miso", torch.tensor(matrix.toarray()), values, layer.weight)
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(*(torch.autograd.grad(part.square().sum(), values) for part in (ours, dense)))
