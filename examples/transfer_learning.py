"""Load a published ResNet-18, check it against PyTorch, freeze it and train a new head.

Needs torch and huggingface_hub, and downloads 47 MB. The images are generated here.
"""

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from resnet import ResNet18, torch_logits

import reference as nn

PATTERNS = ("stripes", "checks", "rings")
STEPS = 30


def draw(rng: np.random.Generator, count: int, size: int = 64) -> tuple[np.ndarray, np.ndarray]:
    """Give noisy patterns, at random scales, angles and colours, and their classes."""
    classes = rng.integers(len(PATTERNS), size=count)
    images = rng.normal(0, 0.3, (count, 3, size, size)).astype(np.float32)
    for image, label in zip(images, classes, strict=True):
        rows, columns = np.indices((size, size)) - rng.uniform(0, size, (2, 1, 1))
        points = (rows + 1j * columns) * np.exp(1j * rng.uniform(0, np.pi)) * rng.uniform(0.3, 0.8)
        waves = np.sin(points.real), np.sin(points.real) * np.sin(points.imag), np.sin(abs(points))
        image += np.sign(waves[label]) * rng.uniform(0.5, 1.5, (3, 1, 1))
    return images, classes


def backbone_bits(model: nn.Module) -> dict[str, bytes]:
    state = model.state_dict()
    return {key: array.tobytes() for key, array in state.items() if not key.startswith("fc.")}


def main() -> None:
    nn.manual_seed(0)
    rng = np.random.default_rng(0)
    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model = ResNet18()
    report = nn.load(model, path)
    print(report)
    assert len(report.applied) == 122

    images, _ = draw(rng, 3, size=224)
    expected = torch_logits(safetensors.torch.load_file(path), torch.from_numpy(images)).numpy()
    difference = np.abs(nn.predict(model, images) - expected).max()
    print(f"The logits differ from PyTorch's by {difference:.1e}")
    assert difference < 1e-4

    model.freeze()
    # A frozen batch norm still updates its statistics in training mode.
    model.eval()
    model.fc = nn.Linear(512, len(PATTERNS))
    before = backbone_bits(model)

    optimizer = nn.optim.AdamW(model, lr=0.01)
    for step in range(1, STEPS + 1):
        images, classes = draw(rng, 16)
        tape = nn.Tape()
        loss = nn.functional.cross_entropy(model(tape.var_no_grad(images)), classes)
        optimizer.step(tape.backward(loss))
        if step == 1 or step % 5 == 0:
            print(f"step {step:2} of {STEPS}: loss {loss.item():.3f}", flush=True)

    images, classes = draw(rng, 100)
    accuracy = (nn.predict(model, images).argmax(1) == classes).mean()
    print(f"Accuracy on 100 new images of {', '.join(PATTERNS)}: {accuracy:.0%}")
    assert accuracy > 0.8
    assert backbone_bits(model) == before
    print(f"All {len(before)} tensors of the backbone are bit for bit as they were")


if __name__ == "__main__":
    main()
