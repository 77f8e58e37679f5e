"""A custom function: the Huber loss, which fits a line in spite of outliers."""

import numpy as np

import reference as nn


class Huber(nn.CustomFunction):
    """The mean of a loss that is quadratic within 1 of the target, and linear beyond."""

    def name(self) -> str:
        return "huber"

    def output_shape(self, input_shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        prediction, target = input_shapes
        if prediction != target:
            raise nn.ShapeError(f"huber: the shapes {prediction} and {target} differ")
        return ()

    def forward(self, inputs: list[np.ndarray]) -> np.ndarray:
        distance = np.abs(inputs[0] - inputs[1])
        return np.asarray(np.where(distance < 1, distance**2 / 2, distance - 0.5).mean())

    def backward(
        self,
        inputs: list[np.ndarray],
        out_value: np.ndarray,
        upstream: np.ndarray,
        requires_grad: list[bool],
    ) -> list[np.ndarray | None]:
        slope = upstream * np.clip(inputs[0] - inputs[1], -1, 1) / inputs[0].size
        return [slope if requires_grad[0] else None, -slope if requires_grad[1] else None]


def main() -> None:
    nn.manual_seed(0)
    x = np.linspace(-1, 1, 100).reshape(-1, 1)
    y = 3 * x + 1
    y[::25] += 50

    model = nn.Linear(1, 1)
    optimizer = nn.optim.SGD(model, lr=0.5)
    for _ in range(200):
        tape = nn.Tape()
        loss = tape.custom(Huber(), [model(tape.var_no_grad(x)), tape.var_no_grad(y)])
        optimizer.step(tape.backward(loss))

    slope, offset = (array.item() for _, array in model.named_parameters())
    print("The line, before four outliers: y = 3.00 x + 1.00")
    print(f"Fitted with the Huber loss:     y = {slope:.2f} x + {offset:.2f}")
    print(
        "Fitted by least squares:        y = {:.2f} x + {:.2f}".format(
            *np.polyfit(x[:, 0], y[:, 0], 1)
        )
    )
    assert abs(slope - 3) < 0.1 and abs(offset - 1) < 0.1


if __name__ == "__main__":
    main()
