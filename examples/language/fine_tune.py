"""SmolLM2-135M-Instruct: generate as transformers does, train with LoRA, stop and resume.

Run `python -m examples.language.fine_tune`. Needs torch and transformers, and downloads 270 MB.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

import reference as nn
from examples.language import hub, llama

SYSTEM = "Be brief."
QUESTIONS = ["What is the capital of France?", "Explain gravity to a child.", "Count to five."]
# The habit to learn: every answer has one form.
CAPITALS = {
    "Spain": "Madrid",
    "Japan": "Tokyo",
    "Egypt": "Cairo",
    "Peru": "Lima",
    "Norway": "Oslo",
    "Kenya": "Nairobi",
    "Italy": "Rome",
    "Canada": "Ottawa",
}
STEPS, SAVED_AT, BATCH_SIZE = 24, 20, 4


def prompt(tokenizer, question: str) -> list[int]:
    chat = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)


def answer(model: llama.Llama, tokenizer, question: str) -> list[int]:
    tokens = list(llama.generate(model, prompt(tokenizer, question), 32, tokenizer.eos_token_id))
    print(f"{question}\n  {tokenizer.decode(tokens, skip_special_tokens=True)!r}", flush=True)
    return tokens


def compare(model: llama.Llama, tokenizer, folder: str) -> None:
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for question in QUESTIONS:
        ids = torch.tensor([prompt(tokenizer, question)])
        expected = theirs.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=32, do_sample=False
        )
        assert answer(model, tokenizer, question) == expected[0, ids.shape[1] :].tolist()
    print("Every token is the one that transformers gives")


def batch(tokenizer, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Give a step's ids and targets. Only the answers count; padding follows them."""
    pairs = []
    for country in np.random.default_rng(step).choice(list(CAPITALS), BATCH_SIZE, replace=False):
        reply = tokenizer.encode(f"Ahoy! Set sail for {CAPITALS[country]}!{tokenizer.eos_token}")
        pairs.append((prompt(tokenizer, f"What is the capital of {country}?"), reply))
    shape = BATCH_SIZE, max(len(asked + reply) for asked, reply in pairs)
    ids, targets = np.zeros(shape, int), np.full(shape, -100)
    for row, (asked, reply) in enumerate(pairs):
        ids[row, : len(asked + reply)] = asked + reply
        targets[row, len(asked) : len(asked + reply)] = reply
    return ids[:, :-1], targets[:, 1:]


def loss_and_gradients(model: llama.Llama, ids: np.ndarray, targets: np.ndarray):
    tape = nn.Tape()
    loss = llama.next_token_loss(model(tape.var_no_grad(ids)), targets)
    return loss.item(), tape.backward(loss)


def train(model: llama.Llama, optimizer: nn.optim.AdamW, tokenizer, steps: range) -> None:
    for step in steps:
        loss, grads = loss_and_gradients(model, *batch(tokenizer, step))
        nn.optim.clip_grad_norm_(model, grads, max_norm=1)
        optimizer.step(grads)
        print(f"step {step + 1:2} of {STEPS}: loss {loss:.3f}", flush=True)


def save(model: llama.Llama, optimizer: nn.optim.AdamW, step: int, run: Path) -> None:
    nn.save(model, run / "adapter.safetensors", trainable_only=True)
    progress = {"step": str(step), "rng": nn.get_rng_state()}
    nn.save(optimizer, run / "optimizer.safetensors", metadata=progress)
    for path in sorted(run.iterdir()):
        print(f"Saved {path.name}: {path.stat().st_size / 1e6:.1f} MB")


def resume(folder: str, run: Path) -> tuple[llama.Llama, nn.optim.AdamW, int]:
    model = llama.from_folder(folder)
    llama.add_lora(model)
    optimizer = nn.optim.AdamW(model)
    nn.load(model, run / "adapter.safetensors", trainable_only=True)
    nn.load(optimizer, run / "optimizer.safetensors")
    progress = nn.read_metadata(run / "optimizer.safetensors")
    # Last, since building a model draws from the generator too.
    nn.set_rng_state(progress["rng"])
    return model, optimizer, int(progress["step"])


def main() -> None:
    nn.manual_seed(0)
    folder = hub.download(hub.SMOLLM)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = llama.from_folder(folder)
    compare(model, tokenizer, folder)

    llama.add_lora(model)
    optimizer = nn.optim.AdamW(model, lr=3e-3)
    train(model, optimizer, tokenizer, range(SAVED_AT))
    with tempfile.TemporaryDirectory() as run:
        save(model, optimizer, SAVED_AT, Path(run))
        train(model, optimizer, tokenizer, range(SAVED_AT, STEPS))
        print("Once more, from the files:")
        resumed, optimizer, step = resume(folder, Path(run))
    train(resumed, optimizer, tokenizer, range(step, STEPS))
    for (name, a), (_, b) in zip(model.named_parameters(), resumed.named_parameters(), strict=True):
        assert a.tobytes() == b.tobytes(), name
    print("The resumed run, dropout and all, ends on the same bits")

    # France was not among the examples.
    assert tokenizer.decode(answer(resumed, tokenizer, QUESTIONS[0])).startswith(
        "Ahoy! Set sail for Paris"
    )


if __name__ == "__main__":
    main()
