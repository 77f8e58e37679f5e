"""resnet18.a1_in1k: timm against examples/resnet.py."""

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download

import reference as nn
from examples.resnet import ResNet18
from tools.ports.pair import Pair, bytes_of

NAME = "timm/resnet18.a1_in1k"


def load(repeats: int) -> Pair:
    original = timm.create_model(NAME.removeprefix("timm/"), pretrained=True).eval()
    port = ResNet18()
    nn.load(port, hf_hub_download(NAME, "model.safetensors"))
    image = np.random.default_rng(0).standard_normal((repeats, 3, 64, 64), np.float32)

    @torch.no_grad()
    def forward_both():
        original(torch.from_numpy(image))
        nn.predict(port, image)

    size = bytes_of(original.state_dict().values(), port.state_dict().values())
    return Pair(original, port, image, forward_both, size)
