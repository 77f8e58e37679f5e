"""Both LoRA factors began random, so a new adapter changed the layer that it wrapped."""

SOURCE = "https://github.com/google/flax/commit/00ee6f11b18280ff7e2c52c93e13aeed43feb0ce"
FRAMEWORK = "flax"
BEFORE = ["flax==0.10.2", "jax==0.4.38", "jaxlib==0.4.38"]
AFTER = ["flax==0.10.3", "jax==0.4.38", "jaxlib==0.4.38"]


def make():
    from flax import nnx

    return nnx.LoRALinear(6, 5, lora_rank=2, rngs=nnx.Rngs(0))


def example():
    import jax

    return jax.random.normal(jax.random.key(0), (3, 6))


def is_sound():
    import numpy as np
    from flax import nnx

    model, x = make(), example()
    return np.allclose(model(x), nnx.Linear.__call__(model, x), atol=1e-6)
