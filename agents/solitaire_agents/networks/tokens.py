"""`--policy tokens`: a plain torch network that scores afterstates from the "tokens" observation.

It has no survey, no costs and no shortlist, and uses only public names: copy it to start your own.

It sorts the cards by their tokens' fields, and counts each sort twice: by pile and by face. One
layer reads each pile. Another reads each face beside its neighbours in suit and in rank. The sums
of both go to the heads, so what it learns of one pile or suit holds for all.
"""

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from solitaire_envs import TOKEN_FIELDS, Rules

RANKS, SUITS = 14, 4  # No card has rank 0.
IN_PILE, IN_STOCK = 0, 1
DEPTHS = 6  # Deeper cards count as this deep.
ON_TABLE, ON_ITS_SUIT, ON_A_FIT, ON_HIGHER, ON_LOWER, LINKS = range(6)
PLACES = DEPTHS * LINKS + 2  # In a pile, in the stock, or up.
PILE_SORTS = 2 * DEPTHS * LINKS + RANKS * LINKS
TOTALS = 4
# Gains that let one learning rate suit every layer.
FACE_GAIN, POOL_GAIN, TOTALS_GAIN, PREFERENCE_GAIN, VALUE_GAIN = 0.3, 0.1, 8.0, 4.0, 0.1


class TokenNetwork(nn.Module):
    observation = "tokens"
    reads_afterstates = True

    def __init__(self, rules: Rules, observation_space: Box, width: int = 32) -> None:
        super().__init__()
        self.piles, self.step, self.first_rank = rules.piles, rules.step, rules.first_rank
        self.pile_layer = nn.Linear(PILE_SORTS, width)
        self.face_layer = nn.Linear(3 * PLACES, width, bias=False)
        self.rank_layer = nn.Linear(3 * PLACES, width, bias=False)
        self.rank_bias = nn.Parameter(torch.zeros(RANKS - rules.first_rank, 1, width))
        self.hidden = nn.Linear(2 * width + TOTALS, 2 * width)
        self.heads = nn.Linear(2 * width, 2)
        self.shortcut = nn.Linear(2 * width + TOTALS, 1)  # To the preference.
        for parameter in (*self.heads.parameters(), *self.shortcut.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, observations: Tensor, reveals: Tensor) -> tuple[Tensor, Tensor]:
        """From tokens of shape (n, cards, fields), a preference and a value of shape (n,)."""
        fields = observations.permute(2, 0, 1).contiguous().short()
        cards = dict(zip(TOKEN_FIELDS, fields, strict=True))
        link, is_in_pile = links(cards), cards["where"] == IN_PILE
        place = (cards["depth"] - 1).clamp(0, DEPTHS - 1) * LINKS + link
        piles = self.read_piles(cards, place, link)
        faces = self.read_faces(cards, place.where(is_in_pile, PLACES - cards["where"]))
        pooled, totals = torch.cat([piles, FACE_GAIN * faces], 1), self.totals(cards, reveals)
        hidden = self.hidden(torch.cat([POOL_GAIN * pooled, totals], 1)).relu()
        preferences, values = self.heads(hidden).unbind(1)
        at_a_glance = self.shortcut(torch.cat([pooled, TOTALS_GAIN * totals], 1))[:, 0]
        return PREFERENCE_GAIN * preferences + at_a_glance, VALUE_GAIN * values

    def totals(self, cards: dict[str, Tensor], reveals: Tensor) -> Tensor:
        shares = [(cards["where"] == where).float().mean(1) for where in (IN_STOCK, IN_PILE)]
        empty_piles = self.piles - (cards["depth"] == 1).sum(1)
        is_a_deal = reveals & (empty_piles == 0)
        return torch.stack([*shares, is_a_deal.float(), empty_piles.float()], 1)

    def read_piles(self, cards: dict[str, Tensor], place: Tensor, link: Tensor) -> Tensor:
        by_place = place + cards["goes_up"] * DEPTHS * LINKS
        by_rank = (2 * DEPTHS + cards["rank"]) * LINKS + link
        first = cards["pile"] * PILE_SORTS  # Pile 0 takes the cards that lie in none.
        sorts = torch.cat([first + by_place, first + by_rank], 1)
        counts = count(sorts, self.piles + 1, PILE_SORTS)
        return self.pile_layer(counts)[:, 1:].relu().sum(1)  # type: ignore[no-any-return]

    def read_faces(self, cards: dict[str, Tensor], place: Tensor) -> Tensor:
        ranks = RANKS - self.first_rank + 2 * self.step  # With an empty step at each end.
        face = (cards["rank"] - self.first_rank + self.step) * SUITS + cards["suit"]
        counts = count(face * PLACES + place, ranks, SUITS, PLACES)
        lower, same, higher = counts.unfold(1, ranks - 2 * self.step, self.step).unbind(1)
        around = torch.cat([it.movedim(-1, 1) for it in (lower, same, higher)], -1)
        of_rank = self.rank_layer(around.sum(2, keepdim=True)) / 2 + self.rank_bias
        return (self.face_layer(around) + of_rank).relu_().sum((1, 2))  # type: ignore[no-any-return]


def links(cards: dict[str, Tensor]) -> Tensor:
    """How each card stands to the one under it."""
    under = cards["under"]
    if_it_fits = ON_A_FIT - (under % SUITS == cards["suit"]).short()
    otherwise = ON_HIGHER + (under < cards["rank"] * SUITS).short()
    return if_it_fits.where(cards["fits"] == 1, otherwise) * (under != 0)


def count(sorts: Tensor, *shape: int) -> Tensor:
    """For each row, how often each index into an array of `shape` occurs."""
    counts = torch.zeros(len(sorts), *shape, device=sorts.device)
    counts.flatten(1).scatter_add_(1, sorts.long(), counts.new_ones(1).expand(sorts.shape))
    return counts
