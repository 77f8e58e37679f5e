"""PSOFT drew its low-rank basis at random and did not save it, so a loaded adapter gave other
outputs.
"""

SOURCE = "https://github.com/huggingface/peft/pull/3310"
FRAMEWORK = "torch"
BEFORE = ["peft==0.19.1", "transformers==5.12.1"]
AFTER = ["peft==0.20.0", "transformers==5.12.1"]


def make():
    import torch
    from peft import PsoftConfig, get_peft_model

    with torch.random.fork_rng():
        torch.manual_seed(0)  # The base stands for a pretrained model, which is the same each time.
        base = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
    return get_peft_model(
        base, PsoftConfig(target_modules=["0"], r=4, psoft_svd="lowrank", psoft_svd_lowrank_niter=2)
    )


def example():
    import torch

    return torch.randn(3, 32)


def is_sound():
    import torch
    from peft import get_peft_model_state_dict, set_peft_model_state_dict

    torch.manual_seed(0)
    trained, loaded, x = make().eval(), make().eval(), example()
    for weight in trained.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    set_peft_model_state_dict(loaded, get_peft_model_state_dict(trained))
    return torch.allclose(trained(x), loaded(x), atol=1e-5)
