"""A small weighted, directed graph, and the papers' equations written out densely in float64."""

import torch
from numpy.polynomial.chebyshev import cheb2poly

NODES, FEATURES, WIDTH, CLASSES = 9, 5, 4, 3


def small_graph(seed=0, nodes=NODES, density=0.25, symmetric=False):
    """Features, edges and weights. The last node is in no edge."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(nodes, FEATURES, dtype=torch.float64, generator=generator)
    weights = 0.5 + torch.rand(nodes, nodes, dtype=torch.float64, generator=generator)
    weights *= torch.rand(nodes, nodes, generator=generator) < density
    weights = (weights + weights.T if symmetric else weights).fill_diagonal_(0)
    weights[-1] = weights[:, -1] = 0
    edge_index = weights.nonzero().T
    return x, edge_index, weights[edge_index[0], edge_index[1]]


def adjacency(edge_index, edge_weight, nodes=NODES):
    """Row i holds the edges that arrive at i."""
    matrix = torch.zeros(nodes, nodes, dtype=torch.float64)
    return matrix.index_put((edge_index[1], edge_index[0]), edge_weight, accumulate=True)


def operator(kind, edge_index, edge_weight, nodes=NODES, gamma=1.0):
    a, identity = adjacency(edge_index, edge_weight, nodes), torch.eye(nodes, dtype=torch.float64)
    plain = {"adjacency": a, "adjacency-loops": a + identity, "laplacian": a.sum(1).diag() - a}
    if kind in plain:
        return plain[kind]
    if kind == "stretched-sym":
        p = operator("renormalised-sym", edge_index, edge_weight, nodes)
        least = min(torch.linalg.eigvalsh((p + p.T).detach() / 2)[0], 0) - 1e-3
        return (2 * p - (1 + least) * identity) / (1 - least)
    form, scaling = kind.split("-")
    a = a + (identity if form == "renormalised" else (a.sum(1) == 0).double().diag())
    degree = a.sum(1)
    p = a / degree[:, None] if scaling == "rw" else a / degree[:, None].sqrt() / degree.sqrt()
    return {"laplacian": identity - p, "lazy": (gamma * identity + p) / (1 + gamma)}.get(form, p)


def affine(layer, x):
    """x·W + b for one of our linear layers."""
    weight = torch.cat(list(layer.weights)) if hasattr(layer, "weights") else layer.weight
    return x @ weight + (0 if layer.bias is None else layer.bias)


def krylov_matrix(hop, x, blocks, basis="powers"):
    stack = [hop.matrix_power(k) @ x for k in range(blocks)]
    if basis == "chebyshev":
        polynomials = [cheb2poly([0] * k + [1]) for k in range(blocks)]
        stack = [sum(c * stack[k] for k, c in enumerate(each)) for each in polynomials]
    return torch.cat(stack, dim=1)


def randomised(module, seed=0):
    """In float64 and evaluation mode, with no parameter left at a value that hides a fault."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in module.double().parameters():
        parameter.data.normal_(0, 0.6, generator=generator)
    return module.eval()


def passes_gradcheck(module, x, edge_index, edge_weight, weights_too=True, **options):
    """With respect to the features, the edge weights and every parameter."""
    names, parameters = zip(*module.named_parameters(), strict=True)

    def output(x, edge_weight, *values):
        replaced = dict(zip(names, values, strict=True))
        return torch.func.functional_call(module, replaced, (x, edge_index, edge_weight), options)

    inputs = x.clone().requires_grad_(), edge_weight.clone().requires_grad_(weights_too)
    return torch.autograd.gradcheck(output, (*inputs, *parameters), fast_mode=True)
