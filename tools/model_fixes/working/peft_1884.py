"""A new AdaLoRA adapter changed the outputs of its base model before any training."""

SOURCE = "https://github.com/huggingface/peft/pull/1884"
FRAMEWORK = "torch"
BEFORE = ["peft==0.11.1", "transformers==4.41.2"]
AFTER = ["peft==0.12.0", "transformers==4.41.2"]


def make():
    import torch
    from peft import AdaLoraConfig, get_peft_model

    with torch.random.fork_rng():
        torch.manual_seed(0)  # The base stands for a pretrained model, which is the same each time.
        base = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
    return get_peft_model(base, AdaLoraConfig(target_modules=["0"], init_r=4, target_r=2))


def example():
    import torch

    return torch.randn(3, 32)


def is_sound():
    import torch

    torch.manual_seed(0)
    model, x = make().eval(), example()
    with model.disable_adapter():
        base = model(x)
    return torch.equal(base, model(x))
