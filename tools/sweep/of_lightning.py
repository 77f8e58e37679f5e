"""Lightning's own example modules, new and after a Trainer has fitted them."""

from functools import partial
from typing import Any

import torch
import torchmetrics
from lightning.pytorch import Trainer
from lightning.pytorch.demos import boring_classes, lstm, transformer

from tools.sweep.case import Builders, Case


class WithMetrics(boring_classes.BoringModel):
    def __init__(self) -> None:
        super().__init__()
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=2)
        self.means = torchmetrics.MetricCollection([torchmetrics.MeanMetric()])

    def training_step(self, batch: Any, index: int) -> Any:
        self.accuracy(self(batch), torch.zeros(len(batch), dtype=torch.long))
        self.log("accuracy", self.accuracy)
        return self.step(batch)


def fitted(cls: Any) -> Any:
    model = cls()
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    Trainer(fast_dev_run=2, accelerator="cpu", **quiet).fit(model)
    return model


def builders() -> Builders:
    def on_rows(make: Any) -> Case:
        return Case(make, (torch.randn(3, 32),))

    def on_words(make: Any, second: Any = None) -> Case:
        words = torch.randint(20, (3, 5))
        return Case(make, (words, words.flip(1) if second is None else second))

    classes = (boring_classes.BoringModel, boring_classes.ManualOptimBoringModel, WithMetrics)
    return {
        **{cls.__name__: partial(on_rows, cls) for cls in classes},
        **{f"{cls.__name__}-fitted": partial(on_rows, partial(fitted, cls)) for cls in classes},
        "LightningTransformer": partial(on_words, partial(transformer.LightningTransformer, 20)),
        "SimpleLSTM": partial(
            on_words, partial(lstm.SimpleLSTM, 20, 8, 8, 1), (torch.zeros(1, 3, 8),) * 2
        ),
    }
