"""Networks as users would write them, in a module that worker processes can import."""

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
    passes = 0

    def forward(self, observations):
        self.passes += 1
        logits, values = super().forward(observations)
        return logits, values * (float("nan") if self.training and self.passes > 20 else 1)
