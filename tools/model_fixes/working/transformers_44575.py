"""TAPAS left the weights of its cell selection head as raw memory when a checkpoint did not hold
them.
"""

SOURCE = "https://github.com/huggingface/transformers/pull/44575"
FRAMEWORK = "torch"
BEFORE = ["transformers==5.3.0"]
AFTER = ["transformers==5.4.0"]


def make():
    from transformers import TapasConfig, TapasForQuestionAnswering

    config = TapasConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
    )
    return TapasForQuestionAnswering(config)


def example():
    import torch

    types = torch.zeros(2, 7, 7, dtype=torch.long)
    types[:, 3:, :3] = torch.tensor([[1, 1, 1], [1, 2, 1], [1, 1, 2], [1, 2, 2]])
    return {"input_ids": torch.randint(3, 99, (2, 7)), "token_type_ids": types}


def is_sound():
    import tempfile

    import torch

    torch.manual_seed(0)
    model = make()
    with tempfile.TemporaryDirectory() as folder:
        model.tapas.save_pretrained(folder)
        torch.use_deterministic_algorithms(True)  # which fills new memory with NaN
        try:
            loaded = type(model).from_pretrained(folder)
        finally:
            torch.use_deterministic_algorithms(False)
    return all(weight.isfinite().all() for weight in loaded.parameters())
