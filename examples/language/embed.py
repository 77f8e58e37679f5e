"""Embed sentences with all-MiniLM-L6-v2, and check the vectors against transformers.

Run `python -m examples.language.embed`. Needs torch and transformers, and downloads 91 MB.
"""

import numpy as np
import torch
import transformers

import reference as nn
from examples.language import bert, hub

SENTENCES = [
    "How do I keep a layer from training?",
    "Freeze it, and its weights get no gradient.",
    "The ferry leaves at seven.",
    "Crème brûlée, 寿司 and borscht were all on the menu. " * 12,
]


def main() -> None:
    folder = hub.download(hub.MINILM)
    batch = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCES, padding=True)
    ids, mask = np.array(batch["input_ids"]), np.array(batch["attention_mask"])
    vectors = nn.predict(bert.from_folder(folder), ids, mask)
    for sentence, similarity in zip(SENTENCES, vectors @ vectors[0], strict=True):
        print(f"{similarity:6.3f}  {sentence[:50]}")

    with torch.no_grad():
        theirs = transformers.AutoModel.from_pretrained(folder)
        tokens = theirs(torch.from_numpy(ids), torch.from_numpy(mask)).last_hidden_state
        expected = torch.nn.functional.normalize((tokens * torch.tensor(mask[..., None])).sum(1))
    difference = np.abs(vectors - expected.numpy()).max()
    print(f"The embeddings differ from those of transformers by {difference:.1e}")
    assert difference < 1e-5


if __name__ == "__main__":
    main()
