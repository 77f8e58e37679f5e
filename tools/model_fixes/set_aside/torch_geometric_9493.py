"""A lazy HeteroDictLinear drew new weights on its first call, over those that had been loaded."""

SOURCE = "https://github.com/pyg-team/pytorch_geometric/pull/9493"
FRAMEWORK = "torch"
BEFORE = ["torch-geometric==2.5.3"]
AFTER = ["torch-geometric==2.6.0"]
OPTIONS = {"call": lambda model, example: model(example["x_dict"])}


def make():
    from torch_geometric.nn import HeteroDictLinear

    return HeteroDictLinear(-1, 4, types=["author", "paper"])


def example():
    import torch

    return {"x_dict": {"author": torch.randn(3, 6), "paper": torch.randn(3, 8)}}


def is_sound():
    import torch

    torch.manual_seed(0)
    saved, loaded, inputs = make(), make(), example()
    expected = saved(inputs["x_dict"])["paper"]
    loaded.load_state_dict(saved.state_dict())
    return torch.equal(expected, loaded(inputs["x_dict"])["paper"])
