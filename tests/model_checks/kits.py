"""The few calls that it takes to write one model in Keras, Flax, Equinox and MLX."""

import itertools

import numpy as np

_seeds = itertools.count()


class Keras:
    def __init__(self):
        import keras

        self.keras, self.ops = keras, keras.ops

    def module(self, forward, **attributes):
        def __init__(layer, **settings):
            self.keras.Layer.__init__(layer, **settings)
            for name, make in attributes.items():
                setattr(layer, name, make())

        # A config knows a class by its name.
        body = {"__init__": __init__, "call": forward}
        return type(f"Model{next(_seeds)}", (self.keras.Layer,), body)()

    def linear(self):
        layer = self.keras.layers.Dense(4)
        layer.build((None, 4))
        return layer

    def drops_always(self):
        return self.module(lambda s, h: s.drop(h, training=True), drop=self.dropout)

    def dropout(self):
        return self.keras.layers.Dropout(0.5)

    def doubles_gradient(self, h):
        return self.ops.custom_gradient(
            lambda x: (
                x * 1,
                lambda *a, upstream=None: 2 * (a[-1] if upstream is None else upstream),
            )
        )(h)


class OnJax:
    def __init__(self):
        import jax

        self.jax, self.ops = jax, jax.numpy

    def doubles_gradient(self, h):
        return self.jax.custom_gradient(lambda x: (x, lambda upstream: 2 * upstream))(h)


class Flax(OnJax):
    def __init__(self):
        from flax import nnx

        super().__init__()
        self.nnx = nnx

    def module(self, forward, **attributes):
        layer = type("Model", (self.nnx.Module,), {"__call__": forward})()
        for name, make in attributes.items():
            setattr(layer, name, make())
        return layer

    def linear(self):
        return self.nnx.Linear(4, 4, rngs=self.nnx.Rngs(next(_seeds)))

    def drops_always(self):
        return self.module(lambda s, h: s.drop(h, deterministic=False), drop=self.dropout)

    def dropout(self):
        return self.nnx.Dropout(0.5, rngs=self.nnx.Rngs(next(_seeds)))


class Equinox(OnJax):
    def __init__(self):
        import equinox

        super().__init__()
        self.eqx = equinox

    def module(self, forward, **attributes):
        body = {"__call__": forward, "__annotations__": dict.fromkeys(attributes, object)}
        kind = type(self.eqx.Module)("Model", (self.eqx.Module,), body)
        return kind(**{name: make() for name, make in attributes.items()})

    def linear(self):
        weight = np.random.default_rng(next(_seeds)).normal(size=(4, 4))
        return self.module(lambda s, x: x @ s.weight, weight=lambda: self.ops.array(weight))


class Mlx:
    def __init__(self):
        import mlx.core
        import mlx.nn

        self.nn, self.ops = mlx.nn, mlx.core

    def module(self, forward, **attributes):
        layer = type("Model", (self.nn.Module,), {"__call__": forward})()
        for name, make in attributes.items():
            setattr(layer, name, make())
        return layer

    def linear(self):
        return self.nn.Linear(4, 4)

    def drops_always(self):
        return self.module(lambda s, h: self.nn.Dropout(0.5)(h))

    def dropout(self):
        return self.nn.Dropout(0.5)

    def doubles_gradient(self, h):
        function = self.ops.custom_function(lambda x: x * 1)
        function.vjp(lambda primals, upstream, output: 2 * upstream)
        return function(h)


KITS = {"keras": Keras, "keras-torch": Keras, "flax": Flax, "equinox": Equinox, "mlx": Mlx}
