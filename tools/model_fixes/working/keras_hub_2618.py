"""VGG's head had no nonlinearity between its layers, but for the output's activation."""

SOURCE = "https://github.com/keras-team/keras-hub/pull/2618"
FRAMEWORK = "keras"
# --no-deps, since keras-hub asks for TensorFlow, which only its preprocessing uses.
REST = [
    "--no-deps",
    "keras==3.15.1",
    "jax==0.10.2",
    "jaxlib==0.10.2",
    "absl-py==2.5.1",
    "h5py==3.16.0",
    "markdown-it-py==4.4.0",
    "mdurl==0.1.2",
    "ml-dtypes==0.7.0",
    "namex==0.1.0",
    "opt-einsum==3.4.0",
    "optree==0.20.0",
    "packaging==26.4",
    "pygments==2.21.1",
    "regex==2026.12.32",
    "rich==15.0.0",
    "scipy==1.17.1",
    "typing-extensions==4.16.0",
]
BEFORE = ["keras-hub==0.26.0", *REST]
AFTER = ["keras-hub==0.27.1", *REST]


def skip_public_names():
    """The package's __init__ imports every preprocessor, and some of those TensorFlow."""
    import sys
    from importlib.util import find_spec, module_from_spec

    if "keras_hub" not in sys.modules:
        sys.modules["keras_hub"] = module_from_spec(find_spec("keras_hub"))


def make():
    skip_public_names()
    from keras_hub.src.models.vgg.vgg_backbone import VGGBackbone
    from keras_hub.src.models.vgg.vgg_image_classifier import VGGImageClassifier

    backbone = VGGBackbone(
        stackwise_num_repeats=[1], stackwise_num_filters=[4], image_shape=(16, 16, 3)
    )
    return VGGImageClassifier(backbone, num_classes=3, pooling_hidden_dim=16)


def example():
    import numpy as np

    return np.random.default_rng(0).normal(size=(2, 16, 16, 3)).astype("float32")


def is_sound():
    import numpy as np

    model = make()
    features = model.backbone(example())
    return not np.allclose(model.head(-features), -model.head(features), atol=1e-6)
