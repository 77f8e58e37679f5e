"""ResNet-18 with timm's state keys, and the same network in plain PyTorch. Needs torch."""

import torch

import reference as nn
from reference.functional import relu


class Block(nn.Layer):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride != 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, tape: nn.Tape, input: nn.Var) -> nn.Var:
        hidden = relu(self.bn1(self.conv1(input)))
        return relu(self.bn2(self.conv2(hidden)) + self.downsample(input))


def stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(Block(inputs, outputs, stride), Block(outputs, outputs, 1))


class ResNet18(nn.Layer):
    """Images (N, 3, H, W) to logits (N, 1000)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = stage(64, 64, 1)
        self.layer2 = stage(64, 128, 2)
        self.layer3 = stage(128, 256, 2)
        self.layer4 = stage(256, 512, 2)
        self.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.fc = nn.Linear(512, 1000)

    def forward(self, tape: nn.Tape, input: nn.Var) -> nn.Var:
        hidden = self.maxpool(relu(self.bn1(self.conv1(input))))
        hidden = self.layer4(self.layer3(self.layer2(self.layer1(hidden))))
        logits: nn.Var = self.fc(self.pool(hidden))
        return logits


def torch_logits(state: dict[str, torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    """Run ResNet-18 in evaluation mode in PyTorch, straight from a state."""
    F = torch.nn.functional

    def conv_norm(x: torch.Tensor, conv: str, norm: str, stride: int) -> torch.Tensor:
        weight = state[f"{conv}.weight"]
        kinds = ("running_mean", "running_var", "weight", "bias")
        x = F.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        return F.batch_norm(x, *(state[f"{norm}.{kind}"] for kind in kinds))

    with torch.inference_mode():
        x = F.max_pool2d(conv_norm(images, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for name in (f"layer{layer}.{block}" for layer in "1234" for block in "01"):
            stride = 2 if f"{name}.downsample.0.weight" in state else 1
            hidden = conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride).relu_()
            if stride == 2:
                x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = conv_norm(hidden, f"{name}.conv2", f"{name}.bn2", 1).add_(x).relu_()
        return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


if __name__ == "__main__":
    print(nn.summary(ResNet18()))
