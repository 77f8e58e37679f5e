"""Moonshine shifted its labels twice, so each position was trained on the token after its own."""

SOURCE = "https://github.com/huggingface/transformers/pull/46784"
FRAMEWORK = "torch"
BEFORE = ["transformers==5.12.1"]
AFTER = ["transformers==5.13.1"]


def make():
    from transformers import MoonshineConfig, MoonshineForConditionalGeneration

    config = MoonshineConfig(
        vocab_size=99,
        hidden_size=32,
        intermediate_size=37,
        encoder_num_hidden_layers=1,
        decoder_num_hidden_layers=1,
        encoder_num_attention_heads=2,
        decoder_num_attention_heads=2,
        pad_token_id=0,
    )
    return MoonshineForConditionalGeneration(config)


def example():
    import torch

    return {"input_values": torch.randn(2, 3000), "labels": torch.randint(3, 99, (2, 7))}


def is_sound():
    import torch

    torch.manual_seed(0)
    inputs = example()
    outputs = make().eval()(**inputs)
    loss = torch.nn.functional.cross_entropy(outputs.logits.transpose(1, 2), inputs["labels"])
    return torch.allclose(outputs.loss, loss)
