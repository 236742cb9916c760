"""`--policy tokens`: a plain torch network that scores afterstates from the "tokens" observation.

It has no survey, no costs and no shortlist, and uses only public names: copy it to start your own.

It sorts the cards by their tokens' fields, and counts each sort twice: by pile and by face. One
layer reads each pile. Another reads each face beside its neighbours in suit and in rank. The sums
of both go to the heads, so what it learns of one pile or suit holds for all.
"""

from typing import Any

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
        self.piles, self.neighbours = rules.piles, neighbours_of_faces(rules)
        self.pile_layer = nn.Linear(PILE_SORTS, width)
        self.face_layer = nn.Linear(3 * PLACES, width, bias=False)
        self.rank_layer = nn.Linear(3 * PLACES, width, bias=False)
        self.rank_bias = nn.Parameter(torch.zeros(RANKS - rules.first_rank, 1, width))
        self.hidden = nn.Linear(2 * width + TOTALS, 2 * width)
        self.heads = nn.Linear(2 * width, 2)
        self.shortcut = nn.Linear(2 * width + TOTALS, 1)  # To the preference.
        for parameter in (*self.heads.parameters(), *self.shortcut.parameters()):
            nn.init.zeros_(parameter)

    @staticmethod
    def ppo_settings(rules: Rules, **options: Any) -> dict[str, Any]:
        """Its steps are costly, so it makes more updates from each, above all to its value."""
        settings = {"batch_size": 128, "learning_rate": 8e-3, "value_weight": 300.0}
        return settings if rules.stock else settings | {"gamma": 0.98}

    def forward(self, observations: Tensor, reveals: Tensor) -> tuple[Tensor, Tensor]:
        """From tokens of shape (n, cards, fields), a preference and a value of shape (n,)."""
        fields = observations.permute(2, 0, 1).contiguous().short()
        cards = dict(zip(TOKEN_FIELDS, fields, strict=True))
        link, is_in_pile = links(cards), cards["where"] == IN_PILE
        place = (cards["depth"] - 1).clamp(0, DEPTHS - 1) * LINKS + link
        piles = self.read_piles(cards, place, link)
        faces = self.read_faces(place.where(is_in_pile, PLACES - cards["where"]))
        pooled = torch.cat([piles, FACE_GAIN * faces], 1)
        totals = self.totals(cards, reveals).to(pooled.dtype)
        hidden = self.hidden(torch.cat([POOL_GAIN * pooled, totals], 1)).relu()
        preferences, values = self.heads(hidden).unbind(1)
        shortcut = self.shortcut(torch.cat([pooled, TOTALS_GAIN * totals], 1))[:, 0]
        return PREFERENCE_GAIN * preferences + shortcut, VALUE_GAIN * values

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
        counts = count(sorts, self.piles + 1, PILE_SORTS).to(self.pile_layer.weight.dtype)
        return self.pile_layer(counts)[:, 1:].relu().sum(1)  # type: ignore[no-any-return]

    def read_faces(self, place: Tensor) -> Tensor:
        neighbours = self.neighbours.to(place.device)
        with_no_card = nn.functional.pad(place, (0, 1), value=PLACES).int()
        places = with_no_card.gather(1, neighbours.flatten().expand(len(place), -1))
        starts = torch.arange(3, dtype=torch.int, device=place.device) * (PLACES + 1)
        places += starts[:, None].expand(neighbours.shape).flatten()
        around = places.view(len(place), *neighbours.shape)
        of_face = sum_of_rows(as_table(self.face_layer), around.flatten(3))
        of_rank = sum_of_rows(as_table(self.rank_layer) / 2, around.flatten(2))
        hidden = of_face + (of_rank[:, :, None] + self.rank_bias)
        return hidden.relu_().sum((1, 2))  # type: ignore[no-any-return]


def neighbours_of_faces(rules: Rules) -> Tensor:
    """By rank and suit, the tokens a step lower, alike and a step higher. Past the last is none."""
    tokens = torch.arange(rules.cards).view(-1, rules.suits, rules.decks)
    margins = (0, 0, 0, SUITS - rules.suits, rules.step, rules.step)
    padded = nn.functional.pad(tokens, margins, value=rules.cards)
    return torch.stack([padded.narrow(0, rules.step * shift, len(tokens)) for shift in range(3)], 2)


def as_table(layer: nn.Linear) -> Tensor:
    """A row for each place of each of three neighbours, and one of zeros for no card."""
    by_neighbour = layer.weight.T.reshape(3, PLACES, -1)
    return nn.functional.pad(by_neighbour, (0, 0, 0, 1)).flatten(0, 1).contiguous()


class SumOfRows(torch.autograd.Function):
    """`table[rows].sum(-2)`. For a table this small, its gradient is quicker than torch's own."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor) -> Tensor:
        ctx.bags, ctx.size = rows.flatten(0, -2), len(table)
        sums = nn.functional.embedding_bag(ctx.bags, table, mode="sum")
        return sums.view(*rows.shape[:-1], table.shape[1])

    @staticmethod
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor, None]:
        grad_sums = grad_output[0].flatten(0, -2)
        return count(ctx.bags, ctx.size).T.to(grad_sums.dtype) @ grad_sums, None


sum_of_rows: Any = SumOfRows.apply


def links(cards: dict[str, Tensor]) -> Tensor:
    """How each card stands to the one under it."""
    under = cards["under"]
    if_it_fits = ON_A_FIT - ((under & (SUITS - 1)) == cards["suit"]).short()
    otherwise = ON_HIGHER + (under < cards["rank"] * SUITS).short()
    return if_it_fits.where(cards["fits"] == 1, otherwise) * (under != 0)


def count(sorts: Tensor, *shape: int) -> Tensor:
    """For each row, how often each index into an array of `shape` occurs."""
    counts = torch.zeros(len(sorts), *shape, device=sorts.device)
    counts.flatten(1).scatter_add_(1, sorts.long(), counts.new_ones(1).expand(sorts.shape))
    return counts
