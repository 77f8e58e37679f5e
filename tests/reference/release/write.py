"""How the files beside this one were written: by release 0.1.0, commit d891fbd."""

import pickle
from pathlib import Path

import reference as nn

HERE = Path(__file__).parent


def build():
    nn.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(2, 2),
        nn.ForwardHooked(nn.BatchNorm1d(2).eval(), id),
        nn.Linear(2, 2),
        nn.Linear(2, 2),
    )
    model[2].weight = model[0].weight
    model[2].words, model[2].parent = ["a"], nn.Ref(model)
    model[3].freeze()
    return model


def step(model, optimizer):
    tape = nn.Tape()
    optimizer.step(tape.backward(model(tape.var_no_grad([[1, 2]])).sum()))


if __name__ == "__main__":
    model = build()
    optimizer = nn.optim.AdamW(model, lr=0.1)
    step(model, optimizer)
    (HERE / "both.pickle").write_bytes(pickle.dumps((model, optimizer)))
    nn.save(model, HERE / "model.safetensors")
    nn.save(optimizer, HERE / "adamw.safetensors")
    step(model, optimizer)
    nn.save(model, HERE / "next.safetensors")
