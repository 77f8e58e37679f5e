"""Keras's own layers, and the smallest of its applications."""

from functools import partial
from typing import Any

import keras
from keras import layers

from tools.sweep.case import Builders, Case, noise, real_places, words


def recurrent(make: Any) -> Case:
    def stack() -> Any:
        embedding = layers.Embedding(32, 16, mask_zero=True)
        return keras.Sequential([keras.Input((None,), dtype="int32"), embedding, *make()])

    return Case(stack, (words() * real_places(2, 12),))


def mobile_net() -> Case:
    settings = {"input_shape": (32, 32, 3), "alpha": 0.25, "weights": None, "classes": 4}
    return Case(partial(keras.applications.MobileNet, **settings), (noise(2, 32, 32, 3),))


def builders() -> Builders:
    return {
        "LSTM": partial(recurrent, lambda: [layers.Bidirectional(layers.LSTM(8, dropout=0.1))]),
        "GRU": partial(
            recurrent,
            lambda: [layers.GRU(8, return_sequences=True), layers.GlobalAveragePooling1D()],
        ),
        "MobileNet": mobile_net,
    }
