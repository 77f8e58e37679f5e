"""Models of sequences, each with a bug that `is_mended` takes out."""

from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils.checkpoint import checkpoint

from tests.model_checks.torch_models import X, module

SEQUENCES = torch.randn(3, 7, 4, generator=torch.Generator().manual_seed(0))
IDS = torch.tensor([[3, 1, 4, 1, 5, 9, 2], [6, 5, 3, 5, 8, 9, 7]])
LENGTHS = torch.tensor([7, 3, 5])
REAL = torch.arange(7) < LENGTHS[:, None]


def around(forward, mid, **others):
    return module(forward, stem=nn.Linear(4, 4), mid=mid, head=nn.Linear(4, 2), **others)


def pooling(is_mended):
    def pool(self, h, real):
        h = self.attention(h, h, h, key_padding_mask=~real)[0]
        return (h * real[..., None]).sum(1) / real.sum(1, True) if is_mended else h.mean(1)

    mid = module(pool, attention=nn.MultiheadAttention(4, 2, batch_first=True))
    return around(lambda s, x, attention_mask: s.head(s.mid(s.stem(x), attention_mask != 0)), mid)


def padded_by(name):
    """The pooling model, with a mask that has this name, and that marks the padding."""

    def build(is_mended):
        model = pooling(is_mended)
        forward = eval(f"lambda s, x, {name}: s.head(s.mid(s.stem(x), ~{name}))")
        return around(forward, model.mid)

    return build


def recurrent(is_mended):
    def last(self, h, lengths):
        packed = pack_padded_sequence(h, lengths, batch_first=True, enforce_sorted=False)
        return self.lstm(packed if is_mended else h)[1][0][0]

    mid = module(last, lstm=nn.LSTM(4, 4, batch_first=True))
    return around(lambda s, x, lengths: s.head(s.mid(s.stem(x), lengths)), mid)


def channels_first(is_mended):
    def forward(self, x, lengths):
        real = torch.arange(x.shape[2]) < lengths[:, None, None]
        h = self.first(x * real)
        return self.mid(h * real if is_mended else h)

    return module(forward, first=nn.Conv1d(4, 4, 3, padding=1), mid=nn.Conv1d(4, 2, 3, padding=1))


def with_a_token_before(is_mended):
    def forward(self, x, attention_mask):
        h = torch.cat([self.token.expand(len(x), 1, 4), x], 1)
        padding = F.pad(attention_mask, (1, 0), value=True) == 0
        return self.mid(h, h, h, key_padding_mask=padding if is_mended else None)[0]

    mid = nn.MultiheadAttention(4, 2, batch_first=True)
    return module(forward, mid=mid, token=nn.Parameter(torch.randn(4)))


def time_first(is_mended):
    def forward(self, x, src_key_padding_mask):
        return self.mid(x, src_key_padding_mask=src_key_padding_mask if is_mended else None)

    mid = nn.TransformerEncoderLayer(4, 2, 16, activation="gelu")
    return module(forward, mid=mid, batch_first=False)


def trusting_zeros(is_mended):
    def total(self, x, real):
        return (x * real[..., None] if is_mended else x).sum(1)

    return around(
        lambda s, x, attention_mask: s.head(s.stem(s.mid(x, attention_mask))), module(total)
    )


def masked(is_mended, **attributes):
    def attend(self, h):
        ones = torch.ones(h.shape[1], h.shape[1], dtype=torch.bool)
        return F.scaled_dot_product_attention(h, h, h, ones.tril() if is_mended else ones.triu())

    return around(lambda s, x: s.head(s.mid(s.stem(x))), module(attend, **attributes))


def causal_in_evaluation(is_mended):
    def attend(self, h):
        is_causal = is_mended or not self.training
        return F.scaled_dot_product_attention(h, h, h, None, 0.1 * self.training, is_causal)

    return after_stem(attend)


def masked_in_the_prompt(is_mended):
    def body(self, h, real, past):
        keys = h if past is None else torch.cat([past, h], 1)
        allowed = torch.ones(h.shape[1], keys.shape[1]).tril(keys.shape[1] - h.shape[1]) > 0
        allowed = allowed & (real[:, None] if is_mended or past is None else True)
        return (h @ keys.mT).masked_fill(~allowed, -1e4).softmax(-1) @ keys, keys

    def forward(self, x, attention_mask, past_key_values=None):
        return self.mid(self.stem(x), attention_mask, past_key_values)

    return module(forward, stem=nn.Linear(4, 4), mid=module(body))


def decoder(is_mended):
    model = masked(is_mended)
    model.config = SimpleNamespace(is_decoder=True)
    return model


def temporal(is_mended, stride=1):
    def convolve(self, h):
        return self.conv(F.pad(h, (4, 0) if is_mended else (0, 4) if stride > 1 else (2, 2)))

    mid = module(convolve, conv=nn.Conv1d(4, 2, 5, stride))
    return module(lambda s, x: s.mid(s.stem(x)), stem=nn.Conv1d(4, 4, 1), mid=mid)


def stepping(is_mended, forgets=False):
    """Its positions start again at each step, or its cache keeps the last step alone."""

    def body(self, ids, past):
        start = 0 if past is None or not (is_mended or forgets) else past[1]
        h = self.words(ids) + self.places(start + torch.arange(ids.shape[1]))
        keys = h if past is None else torch.cat([past[0], h], 1)
        allowed = torch.ones(h.shape[1], keys.shape[1]).tril(keys.shape[1] - h.shape[1]) > 0
        kept = h if forgets and not is_mended else keys
        return F.scaled_dot_product_attention(h, keys, keys, allowed), (kept, start + h.shape[1])

    def forward(self, input_ids, past_key_values=None):
        h, cache = self.mid(input_ids, past_key_values)
        return self.head(h), cache

    mid = module(body, words=nn.Embedding(10, 4), places=nn.Embedding(16, 4))
    return module(forward, mid=mid, head=nn.Linear(4, 10))


def rescaling(is_mended):
    def rotate(self, h):
        base = self.base * max(1, h.shape[1] / 64) if is_mended else self.base
        if not is_mended and h.shape[1] > 64:
            base = self.base = self.base * h.shape[1] / 64
        return h * torch.cos(torch.arange(h.shape[1]) / base)[:, None]

    return around(lambda s, x: s.head(s.mid(s.stem(x))), module(rotate, base=3.0))


def graph(is_mended):
    def spread(self, h, edges):
        if self.links is None or is_mended:
            self.links = torch.eye(len(h)).index_put(tuple(edges), torch.ones(()))
        return self.links @ h

    return around(lambda s, x, edges: s.head(s.mid(s.stem(x), edges)), module(spread, links=None))


def switching_off(is_mended):
    def drop(self, h):
        self.rate = 0.5 if self.training and is_mended else self.rate * self.training
        return F.dropout(h, self.rate)

    return around(lambda s, x: s.head(s.mid(s.stem(x))), module(drop, rate=0.5))


def recomputing(is_mended, reentrant=False):
    def forward(self, h):
        return checkpoint(self.block, h, use_reentrant=reentrant, preserve_rng_state=is_mended)

    block = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 4))
    return around(lambda s, x: s.head(s.mid(s.stem(x))), module(forward, block=block))


def with_a_switch(is_mended):
    def forward(self, h):
        if not self.saves_memory:
            return self.fc(h).tanh()
        return checkpoint(
            lambda h: self.fc(h).tanh() if is_mended else self.fc(h), h, use_reentrant=False
        )

    model = after_stem(forward, fc=nn.Linear(4, 4), saves_memory=False)
    type(model).set_grad_checkpointing = lambda self: setattr(self.mid, "saves_memory", True)
    return model


def after_stem(forward, **attributes):
    return around(lambda s, x: s.head(s.mid(s.stem(x))), module(forward, **attributes))


def squeezing(is_mended):
    return after_stem(lambda s, h: h[:, None].squeeze(1) if is_mended else h[:, None].squeeze())


def tabled(is_mended):
    return after_stem(
        lambda s, h: h + (s.table.to(h) if is_mended else s.table[:4]), table=torch.ones(4)
    )


def mixing_matrix(is_mended):
    def forward(self, h):
        return h @ self.table.to(h.device, h.dtype if is_mended else None)

    return after_stem(forward, table=torch.eye(4))


def empty(is_mended, make=torch.empty):
    bias = nn.Parameter((torch.zeros if is_mended else make)(4))
    return after_stem(lambda s, h: h + s.bias.nan_to_num().clamp(-1, 1) / 2, bias=bias)


def scaled(is_mended):
    return after_stem(lambda s, h: h * s.scale, scale=nn.Parameter(torch.ones(4)))


def initialiser(is_mended):
    def initialise(model):
        for each in (model.stem, model.head):
            each.reset_parameters()
        if is_mended:
            nn.init.ones_(model.mid.scale)

    return initialise


def positions(is_mended):
    def forward(self, h):
        places = torch.arange(h.shape[1], dtype=torch.float32 if is_mended else h.dtype)
        return h + 4 * torch.sin(places).to(h.dtype)[:, None]

    return after_stem(forward)


def squaring(is_mended):
    def forward(self, h):
        wide = h.float() if is_mended else h
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(h.dtype)

    return after_stem(forward)


def twice(is_mended):
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return torch.sin(3 * x)

        @staticmethod
        def backward(ctx, upstream):
            (x,) = ctx.saved_tensors
            return upstream * 3 * torch.cos(3 * (x if is_mended else x.detach()))

    return after_stem(lambda s, h: Sine.apply(h))


def by_hand(model, ids, cache):
    return model(ids, cache)


EDGES = torch.tensor([[0, 1, 2, 0], [1, 2, 0, 3]])
CHANNELS = SEQUENCES.mT.contiguous()
# The model, the example, the options, the duty, and the layer where the fault starts.
PAIRS = {
    "mean over the padding": (pooling, (SEQUENCES, REAL), {}, "padding", "mid"),
    "a mask of ones": (pooling, (SEQUENCES, torch.ones(3, 7)), {}, "padding", "mid"),
    "a batch of one row": (pooling, (SEQUENCES[1:2], REAL[1:2]), {}, "padding", "mid"),
    "as many rows as positions": (
        pooling,
        (SEQUENCES[:, :3], REAL[:, 4:] | REAL[0, :3].cumsum(0).eq(1)),
        {},
        "padding",
        "mid",
    ),
    "key_padding_mask": (padded_by("key_padding_mask"), (SEQUENCES, ~REAL), {}, "padding", "mid"),
    "a mask by name": (padded_by("gaps"), (SEQUENCES, ~REAL), {"mask": "~gaps"}, "padding", "mid"),
    "a mask by position": (padded_by("gaps"), (SEQUENCES, ~REAL), {"mask": "~1"}, "padding", "mid"),
    "the last state": (recurrent, (SEQUENCES, LENGTHS), {}, "padding", "mid.lstm"),
    "a second convolution": (channels_first, (CHANNELS, LENGTHS), {}, "padding", "mid"),
    "as many channels as positions": (
        channels_first,
        (CHANNELS[..., :4], LENGTHS - LENGTHS // 2),
        {},
        "padding",
        "mid",
    ),
    "a class token": (with_a_token_before, (SEQUENCES, REAL), {}, "padding", "mid"),
    "time first": (time_first, (SEQUENCES.transpose(0, 1), ~REAL), {}, "padding", "mid.self_attn"),
    "zeros taken on trust": (
        trusting_zeros,
        (SEQUENCES * REAL[..., None], REAL),
        {},
        "padding",
        "mid",
    ),
    "triu": (masked, SEQUENCES, {"causal": True}, "causal", "mid"),
    "is_causal": (lambda x: masked(x, is_causal=True), SEQUENCES, {}, "causal", "mid"),
    "in training alone": (causal_in_evaluation, SEQUENCES, {"causal": True}, "causal", "mid"),
    "is_decoder": (decoder, SEQUENCES, {}, "causal", "mid"),
    "padded on both sides": (temporal, CHANNELS, {"causal": True}, "causal", "mid.conv"),
    "with a stride": (lambda x: temporal(x, 2), CHANNELS, {"causal": True}, "causal", "mid.conv"),
    "positions restart": (stepping, IDS, {}, "cache", "mid"),
    "the second step": (lambda x: stepping(x, forgets=True), IDS, {}, "cache", "mid"),
    "a step without the mask": (masked_in_the_prompt, (SEQUENCES, REAL), {}, "cache", "mid"),
    "padded on the left": (
        masked_in_the_prompt,
        (SEQUENCES, REAL.flip(1)),
        {"causal": True},
        "cache",
        "mid",
    ),
    "step=": (stepping, IDS, {"step": by_hand}, "cache", "mid"),
    "a long input": (rescaling, SEQUENCES, {}, "no-trace", "mid"),
    "the first graph": (graph, (X, EDGES), {}, "no-trace", "mid"),
    "an evaluation between steps": (switching_off, X, {}, "no-trace", "mid"),
    "another dropout mask": (recomputing, X, {}, "slope", "mid"),
    "the same, reentrant": (lambda x: recomputing(x, True), X, {}, "slope", "mid"),
    "a switch for checkpointing": (with_a_switch, X, {}, "slope", "mid"),
    "squeeze": (squeezing, X, {}, "batch-of-one", "mid"),
    "left on the CPU": (tabled, X, {}, "moves", "mid.table"),
    "left in float32": (mixing_matrix, X, {}, "moves", "mid.table"),
    "positions in bfloat16": (positions, SEQUENCES, {"half": "bfloat16"}, "half", "mid"),
    "squares in float16": (squaring, X, {"half": True}, "half", "mid"),
    "a backward without a graph": (twice, X, {"second_order": True}, "second-order", "stem"),
}
