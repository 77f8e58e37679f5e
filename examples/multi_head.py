"""A model with named heads, exchanged with PyTorch in both directions. Needs torch."""

import tempfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

import reference as nn


class Heads(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleDict({"cls": nn.Linear(8, 3), "reg": nn.Linear(8, 1)})

    def forward(self, tape: nn.Tape, input: nn.Var) -> dict[str, nn.Var]:
        return {name: head(input) for name, head in self.heads.items()}


class TorchHeads(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = torch.nn.ModuleDict(
            {"cls": torch.nn.Linear(8, 3), "reg": torch.nn.Linear(8, 1)}
        )

    def forward(self, input: torch.Tensor) -> dict[str, torch.Tensor]:
        return {name: head(input) for name, head in self.heads.items()}


def compare(model: Heads, other: TorchHeads, batch: np.ndarray) -> None:
    expected = other(torch.from_numpy(batch))
    for name, output in nn.predict(model, batch).items():
        difference = np.abs(output - expected[name].detach().numpy()).max()
        print(f"  {name}: outputs differ by {difference:.1e}")
        assert difference < 1e-6


def main() -> None:
    torch.manual_seed(0)
    model, other = Heads(), TorchHeads()
    batch = np.random.default_rng(0).random((2, 8), np.float32)
    print(nn.summary(model))
    assert model.parameter_count() == 36

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "heads.safetensors")
        safetensors.torch.save_file(other.state_dict(), path)
        print("From PyTorch:", nn.load(model, path))
        compare(model, other, batch)

        tape = nn.Tape()
        out = model(tape.var_no_grad(batch))
        grads = tape.backward(out["cls"].mean() + out["reg"].mean())
        nn.optim.SGD(model, lr=0.1).step(grads)
        print("One step, with gradients for", ", ".join(grads.by_name(model)))

        nn.save(model, path)
        print("To PyTorch:", other.load_state_dict(safetensors.torch.load_file(path)))
        compare(model, other, batch)


if __name__ == "__main__":
    main()
