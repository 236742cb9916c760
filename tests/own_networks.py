"""Networks as users would write them, in a module that worker processes can import."""

import random

import numpy as np
import torch


class Flat(torch.nn.Module):
    observation = "tokens"

    def __init__(self, rules, observation_space, width=8):
        super().__init__()
        self.hidden = torch.nn.Linear(observation_space.low.size, width)
        self.heads = torch.nn.Linear(width, rules.actions + 1)

    def forward(self, observations):
        outputs = self.heads(self.hidden(observations.flatten(1) / 50).tanh())
        return outputs[:, 1:], outputs[:, 0]


class Ahead(torch.nn.Module):
    observation = "features"
    reads_afterstates = True

    def __init__(self, rules, observation_space):
        super().__init__()
        self.heads = torch.nn.Linear(observation_space.shape[0], 2)

    def forward(self, observations, reveals):
        return (self.heads(observations) / 100).unbind(1)


class Misshapen(Flat):
    def forward(self, observations):
        logits, values = super().forward(observations)
        return logits, values[:, None]


class Faulty(Flat):
    def forward(self, observations):
        return 1 // 0


class Diverging(Flat):
    def forward(self, observations):
        logits, values = super().forward(observations)
        is_far = self.hidden.bias.abs().max() > 0.5
        return logits, values * (float("nan") if is_far else 1)


class Layered(torch.nn.Module):
    """One of `LAYERS` between two linear ones."""

    reads_afterstates = True

    def __init__(self, rules, observation_space, layer):
        super().__init__()
        self.hidden = torch.nn.Linear(observation_space.shape[0], 8)
        self.layer, self.heads = LAYERS[layer](), torch.nn.Linear(8, 2)
        self.to(
            {"double": torch.float64, "bfloat16": torch.bfloat16, "half": torch.half}.get(layer)
        )

    def forward(self, observations, reveals):
        return (self.heads(self.layer(self.hidden(observations))) / 10).unbind(1)


class Layer(torch.nn.Module):
    """`apply(self, inputs)`, with some attributes and buffers."""

    def __init__(self, apply, buffers=(), **attributes):
        super().__init__()
        self.function = apply
        for name, value in attributes.items():
            setattr(self, name, value)
        for name, value in dict(buffers).items():
            self.register_buffer(name, value)

    def forward(self, inputs):
        return self.function(self, inputs)


class WithExtraState(torch.nn.Identity):
    def get_extra_state(self):
        return {"epoch": 1}


def multiplying(matrix):
    return Layer(lambda self, x: x @ self.matrix, matrix=matrix)


def noise(self, inputs):
    draws = torch.rand(()), torch.rand((), generator=self.own), np.random.random(), random.random()  # noqa: NPY002
    return inputs + sum(draws) * self.rng.random() * inputs.flip(1)


nn = torch.nn
LAYERS = {
    "double": nn.Identity,
    "bfloat16": nn.Identity,
    "half": nn.Identity,
    "frozen_infinity": lambda: Layer(
        lambda self, x: x.maximum(self.floor),
        floor=nn.Parameter(torch.tensor(-np.inf), requires_grad=False),
    ),
    "lazy": lambda: nn.LazyLinear(8),
    "batch_norm": lambda: nn.BatchNorm1d(8),
    "spectral_norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(8, 8)),
    "transformer": lambda: Layer(
        lambda self, x: self.encoder(x.view(-1, 2, 4)).flatten(1),
        encoder=nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
    ),
    "sparse": lambda: Layer(
        lambda self, x: x + self.table((x[:, 0] > 0).long()),
        table=nn.Embedding(2, 8, max_norm=1, sparse=True),
    ),
    "infinite_buffer": lambda: Layer(
        lambda self, x: (x + self.mask).softmax(1), {"mask": torch.tensor([0] * 7 + [-np.inf])}
    ),
    "odd_names": lambda: Layer(
        lambda self, x: x * self.named["optimizer/0/step"],
        named=nn.ParameterDict({"optimizer/0/step": torch.ones(8), "unused": torch.ones(1)}),
    ),
    "by_row": lambda: multiplying(nn.Parameter(torch.randn(8, 8))),
    "by_column": lambda: multiplying(nn.Parameter(torch.randn(8, 8).T.contiguous().T)),
    "noisy": lambda: Layer(noise, own=torch.Generator(), rng=np.random.default_rng()),
    "unsaved": lambda: multiplying(torch.randn(8, 8)),
    "extra_state": WithExtraState,
    "sparse_buffer": lambda: Layer(lambda _, x: x, {"graph": torch.eye(2).to_sparse()}),
}
