"""The spectral loss of DMoNPooling mixed the degrees of all graphs in the batch."""

SOURCE = "https://github.com/pyg-team/pytorch_geometric/pull/8285"
FRAMEWORK = "torch"
BEFORE = ["torch-geometric==2.4.0"]
AFTER = ["torch-geometric==2.5.3"]


def make():
    from torch_geometric.nn import DMoNPooling

    return DMoNPooling([8, 8], k=3)


def example():
    import torch

    edges = (torch.rand(2, 6, 6) < 0.6).float().triu(1)
    return {"x": torch.randn(2, 6, 8), "adj": edges + edges.mT}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, (x, adj) = make().eval(), example().values()
    apart = (model(x[:1], adj[:1])[3] + model(x[1:], adj[1:])[3]) / 2
    return torch.allclose(model(x, adj)[3], apart, atol=1e-5)
