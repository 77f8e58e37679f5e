"""Mistakes for the port of ResNet-18."""

import numpy as np

import reference as nn
from examples import resnet
from reference import functional as F
from tools.ports.planting import layers, mistake, reload, rewrite


@mistake("epsilon", "bn1", "https://github.com/gzuidhof/nn-transfer/pull/3")
def batch_norm_epsilon(port):
    """The batch norms keep Keras's default epsilon."""
    for norm in layers(port, nn.BatchNorm2d):
        norm.eps = 1e-3


@mistake("window", "layer2.0.conv1", "https://github.com/keras-team/keras/pull/16363")
def same_padding(port):
    """The blocks' strided convolutions pad an even size only at the end, as TensorFlow does."""

    def forward(self, tape, x):
        if self.stride == 1 or x.shape[2] % 2 or x.shape[3] % 2:
            return F.conv2d(x, tape.var(self.weight), None, self.stride, 1)
        return F.conv2d(x, tape.var(self.weight), None, 1, 1)[:, :, 1::2, 1::2]

    for block in layers(port, resnet.Block):
        rewrite(block.conv1, nn.Conv2d, forward=forward)


@mistake("window", "maxpool", "https://github.com/dotnet/TorchSharp/issues/719")
def pooling_window(port):
    """The first pooling has a window of 2, and not 3."""
    port.maxpool = nn.MaxPool2d(2, stride=2, padding=1)


@mistake(
    "window", "layer2.0.conv1", "https://github.com/benchopt/benchmark_resnet_classif/issues/9"
)
def misplaced_stride(port):
    """A block's stride is in the other of its convolutions."""
    for block in layers(port, resnet.Block):
        block.conv1.stride, block.conv2.stride = block.conv2.stride, block.conv1.stride


@mistake("layout", "conv1", "https://github.com/FluxML/Metalhead.jl/pull/14")
def flipped_kernels(port):
    """The port's framework convolves, so it applies the imported kernels back to front."""
    reload(port, ("conv1.weight", "conv2.weight"), lambda kernel: kernel[:, :, ::-1, ::-1])


@mistake("layout", "conv1", "https://github.com/tgyg-jegli/tf_texture_net/issues/1")
def height_for_width(port):
    """A conversion reverses all of a kernel's axes, which exchanges its height and width."""
    reload(port, ("conv1.weight", "conv2.weight"), lambda kernel: kernel.swapaxes(2, 3))


@mistake("order", "bn1", "https://github.com/gmalivenko/pytorch2keras/issues/120")
def variance_for_mean(port):
    """A batch norm's tensors are loaded by position, with the variance before the mean."""
    for norm in layers(port, nn.BatchNorm2d):
        norm.running_mean, norm.running_var = norm.running_var, norm.running_mean


@mistake("lost tensor", "bn1", "https://github.com/apache/mxnet/issues/15717")
def fixed_gamma(port):
    """One side's batch norms take their scale as 1, as MXNet's do under `fix_gamma`."""
    reload(port, ("bn1.weight", "bn2.weight", "downsample.1.weight"), np.ones_like)


@mistake("activation", "act1", "https://github.com/google/flax/pull/343")
def no_first_relu(port):
    """No ReLU follows the first batch norm."""

    def forward(self, tape, x):
        x = self.maxpool(self.bn1(self.conv1(x)))
        return self.fc(self.pool(self.layer4(self.layer3(self.layer2(self.layer1(x))))))

    rewrite(port, resnet.ResNet18, forward=forward)


@mistake("wiring", "layer1.0", "https://github.com/kuangliu/pytorch-cifar/issues/4")
def relu_before_sum(port):
    """A block has one more ReLU, before it adds the shortcut."""

    def forward(self, tape, x):
        hidden = F.relu(self.bn1(self.conv1(x)))
        return F.relu(F.relu(self.bn2(self.conv2(hidden))) + self.downsample(x))

    rewrite(port, resnet.Block, forward=forward)
