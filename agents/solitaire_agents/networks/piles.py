"""`--policy piles`: a plain torch network that reads the "cards" observation, and no afterstates.

It has a vector for each pile, and one for each of a pile's top runs. Runs pass messages through
their cards' faces, and then several times through their ranks, so that each learns what it could
go on and what could come to it. A move's logit comes from the two piles that it joins. Nothing
names a pile or a suit, so what it learns of one holds for all.
"""

from typing import Any, NamedTuple

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import pad

from solitaire_agents.networks.links import Links
from solitaire_envs import Rules, unpack_cards
from solitaire_envs.engine.records import MOVED
from solitaire_envs.rules.cards import CODES, SUITS

RANKS = CODES // SUITS  # No card has rank 0.
RUNS = 6  # From the top of each pile. Deeper ones are not read.
RUN_WIDTH, NEIGHBOUR_WIDTH, RANK_WIDTH, KEY_WIDTH = 16, 8, 48, 16
ENDS = 2  # A run is linked to its top card and to its bottom card.
# How many values of each input are told apart.
LENGTHS, GAPS, COPIES, IDLE_MOVES, SPACES = 6, 5, 4, 20, 4
NO_RUN, ON_TABLE, ON_A_CARD = range(3)
SEATS = ON_A_CARD + GAPS
STANDINGS = COPIES**3  # The copies that are up of a face, and of the two before it.
RUN_SORTS = (RUNS * SEATS * 2, LENGTHS * RANKS, STANDINGS * 2)
TOTALS, TYPICAL_HEIGHT = 6, 6
WHOLE_RUN, PART_RUN, TO_ITS_SUIT, FROM_ITS_SUIT, FROM_ANOTHER, UP, TO_SPACE, BIASES = range(8)
RUN_SPREAD, FACE_SPREAD, LOGIT_GAIN = 0.3, 0.1, 3.0


class Runs(NamedTuple):
    """Each is of shape (n, piles, RUNS), from the top of the pile, and 0 past its last run."""

    length: Tensor
    top: Tensor
    bottom: Tensor
    has_moved: Tensor
    under: Tensor


class PileNetwork(nn.Module):
    observation = "cards"

    def __init__(
        self, rules: Rules, observation_space: Box, width: int = 96, blocks: int = 3
    ) -> None:
        super().__init__()
        self.rules = rules
        self.run_table = nn.Parameter(RUN_SPREAD * torch.randn(sum(RUN_SORTS), RUN_WIDTH))
        self.face_table = nn.Parameter(FACE_SPREAD * torch.randn(STANDINGS, ENDS * RUN_WIDTH))
        self.to_neighbours = nn.Linear(ENDS * RUN_WIDTH, NEIGHBOUR_WIDTH, bias=False)
        self.face_layer = nn.Linear(3 * NEIGHBOUR_WIDTH, ENDS * RUN_WIDTH, bias=False)
        self.from_runs = nn.Linear(RUNS * RUN_WIDTH, width)
        self.from_totals = nn.Linear(TOTALS, width)
        self.blocks = nn.ModuleList(
            Block(rules, width, index == blocks - 1) for index in range(blocks)
        )
        self.heads = Heads(rules, width)

    @staticmethod
    def ppo_settings(rules: Rules, **options: Any) -> dict[str, Any]:
        """Its critic learns slowly, so a short horizon gives it clearer advantages."""
        settings = {"optimizer": "soap", "learning_rate": 2e-3, "batch_size": 256}
        return settings | {"gamma": 0.99, "gae_lambda": 0.7, "value_weight": 40.0, "entropy": 0.005}

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        fields, count = unpack_cards(self.rules, observations), len(observations)
        cards = from_the_top(fields["piles"], fields["heights"])
        runs = top_runs(cards, self.rules)
        standings = standings_of_faces(fields["foundations"], self.rules)
        piles = self.from_totals(self.totals(fields).to(self.run_table.dtype))
        run_units = look_up(self.run_table, self.sorts(runs, standings)).to(piles.dtype)

        by_face = to_both_ends(runs.top, runs.bottom, CODES)
        faces = by_face.scatter(run_units.relu()).view(count, RANKS, SUITS, -1)
        faces = self.face_layer(with_neighbours(self.to_neighbours(faces), self.rules))
        face_units = look_up(self.face_table, standings[..., None]).to(piles.dtype)
        faces = (faces + face_units.view_as(faces)).relu_().view(count, CODES, -1)
        run_units = (run_units + by_face.gather(faces.view(-1, RUN_WIDTH))).view(
            *piles.shape[:2], -1
        )

        piles = piles + self.from_runs(run_units.relu())
        by_rank = to_both_ends(runs.top // SUITS, runs.bottom // SUITS, RANKS)
        for block in self.blocks:
            run_units, piles = block(run_units, piles, by_rank)
        return self.heads(piles, faces, cards, runs)  # type: ignore[no-any-return]

    def sorts(self, runs: Runs, standings: Tensor) -> Tensor:
        """Three rows of the table for each run: where it lies, what it is, and its top card."""
        depth = torch.arange(RUNS, device=standings.device)
        rank = runs.bottom // SUITS
        gap = (runs.under // SUITS - rank + 1).clamp(0, GAPS - 1)
        seat = (ON_A_CARD + gap).where(runs.under > 0, ON_TABLE).where(runs.length > 0, NO_RUN)
        standing = standings.gather(1, runs.top.flatten(1)).view_as(runs.top)
        by_seat = (depth * SEATS + seat) * 2 + runs.has_moved
        by_rank = runs.length.clamp(max=LENGTHS - 1) * RANKS + rank
        by_standing = standing * 2 + (depth == 0)
        return torch.stack([by_seat, RUN_SORTS[0] + by_rank, sum(RUN_SORTS[:2]) + by_standing], -1)

    def totals(self, fields: dict[str, Tensor]) -> Tensor:
        """For each pile, its height and some counts of the whole table."""
        heights, spaces = fields["heights"] / TYPICAL_HEIGHT, (fields["heights"] == 0).sum(1)
        hundreds, units = fields["idle"].unbind(1)
        idle = units.where(hundreds == 0, IDLE_MOVES).clamp(max=IDLE_MOVES) / IDLE_MOVES
        stock = fields["stock_size"] / self.rules.cards
        counts = [idle, stock, heights.mean(1), spaces.clamp(max=1), spaces.clamp(max=SPACES) / 2]
        return torch.stack([heights, *(count[:, None].expand_as(heights) for count in counts)], -1)


class Block(nn.Module):
    """Runs tell their ranks, ranks answer, and each pile then reads its runs and the table."""

    def __init__(self, rules: Rules, width: int, is_last: bool) -> None:
        super().__init__()
        self.rules, self.norm = rules, nn.LayerNorm(width)
        self.rank_bias = nn.Parameter(torch.zeros(RANKS * RANK_WIDTH))
        self.runs_to_rank = nn.Linear(3 * ENDS * RUN_WIDTH, RANK_WIDTH, bias=False)
        self.table_to_rank = nn.Linear(width, RANK_WIDTH)
        self.rank_to_runs = nn.Linear(RANK_WIDTH, ENDS * RUN_WIDTH)
        self.from_runs = nn.Linear(RUNS * RUN_WIDTH, width, bias=False)
        self.from_pile = nn.Linear(width, width, bias=False)
        self.from_table = nn.Linear(width, width)
        self.to_runs = None if is_last else nn.Linear(width, RUNS * RUN_WIDTH, bias=False)
        self.to_pile = nn.Linear(width, width, bias=False)

    def forward(self, runs: Tensor, piles: Tensor, by_rank: Links) -> tuple[Tensor, Tensor]:
        normed = self.norm(piles)
        table = normed.mean(1, keepdim=True)
        ranks = by_rank.scatter(runs.relu().view(-1, RUN_WIDTH)).view(len(piles), RANKS, -1)
        ranks = self.runs_to_rank(with_neighbours(ranks, self.rules)) + self.table_to_rank(table)
        ranks = (ranks + self.rank_bias.view(RANKS, -1).to(ranks.dtype)).relu_()
        runs = runs + by_rank.gather(self.rank_to_runs(ranks).view(-1, RUN_WIDTH)).view_as(runs)
        hidden = self.from_runs(runs.relu()) + self.from_pile(normed) + self.from_table(table)
        hidden = hidden.relu_()
        if self.to_runs is not None:
            runs = runs + self.to_runs(hidden)
        return runs, piles + self.to_pile(hidden)


class Heads(nn.Module):
    """The logits, in the order of the env's actions, and the value."""

    def __init__(self, rules: Rules, width: int) -> None:
        super().__init__()
        self.rules, self.norm = rules, nn.LayerNorm(width)
        self.from_pile = nn.Linear(width, 2 * width, bias=False)
        self.from_table = nn.Linear(width, 2 * width)
        self.of_pile = nn.Linear(2 * width, 2 * KEY_WIDTH + BIASES)
        self.of_face = nn.Linear(ENDS * RUN_WIDTH, 1)
        self.of_table = nn.Linear(2 * width, 2)
        for parameter in self.of_table.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, piles: Tensor, faces: Tensor, cards: Tensor, runs: Runs
    ) -> tuple[Tensor, Tensor]:
        piles = self.norm(piles)
        hidden = (self.from_pile(piles) + self.from_table(piles.mean(1, keepdim=True))).relu_()
        fine = torch.promote_types(hidden.dtype, torch.float32)
        queries, keys, biases = self.of_pile(hidden).to(fine).split(KEY_WIDTH, -1)
        deal, value = self.of_table(hidden.mean(1)).to(fine).unbind(1)
        lifts = self.lifts(biases, faces, cards, runs)

        tops, as_source, as_target = runs.top[..., 0], biases[:, :, None], biases[:, None]
        steps = (tops[:, None] // SUITS - tops[..., None] // SUITS) // self.rules.step
        is_same_suit = tops[:, None] % SUITS == tops[..., None] % SUITS
        in_suit = as_source[..., TO_ITS_SUIT] + as_target[..., FROM_ITS_SUIT]
        between = (
            queries @ keys.mT / KEY_WIDTH**0.5
            + lifts.gather(2, (steps - 1).clamp(0, self.rules.longest_run - 1))
            + in_suit.where(is_same_suit, as_target[..., FROM_ANOTHER])
        ).diagonal_scatter(biases[..., UP], dim1=1, dim2=2)
        deals = [deal[:, None]] if self.rules.stock else []
        to_space = lifts + biases[..., TO_SPACE, None]
        return LOGIT_GAIN * torch.cat([between.flatten(1), *deals, to_space.flatten(1)], 1), value

    def lifts(self, biases: Tensor, faces: Tensor, cards: Tensor, runs: Runs) -> Tensor:
        """By pile and number of cards. Part of a run is judged by the card that it uncovers."""
        counts = torch.arange(1, self.rules.longest_run + 1, device=cards.device)
        uncovered = cards[..., counts].long() % MOVED
        part_logits = self.of_face(faces)[..., 0].gather(1, uncovered.flatten(1)).view_as(uncovered)
        is_whole = counts == runs.length[..., :1]
        return biases[..., WHOLE_RUN, None].where(
            is_whole, biases[..., PART_RUN, None] + part_logits
        )


def from_the_top(piles: Tensor, heights: Tensor) -> Tensor:
    """Each pile's cards, top card first, and then at least one 0."""
    depths = torch.arange(piles.shape[-1] + 1, device=piles.device)
    return pad(piles, (1, 0)).gather(2, (heights[..., None] - depths).clamp_(min=0))


def top_runs(cards: Tensor, rules: Rules) -> Runs:
    faces = cards & (MOVED - 1)
    ends_a_run = faces.diff() != SUITS * rules.step
    run_of_card = pad(ends_a_run.cumsum(2), (1, 0)).clamp_(max=RUNS)
    lengths = run_of_card.new_zeros(*cards.shape[:2], RUNS + 1)
    lengths = lengths.scatter_add_(2, run_of_card, (faces > 0).long())[..., :RUNS]
    past = lengths.cumsum(2)
    bottoms = cards.gather(2, (past - 1).clamp(min=0)).long() * (lengths > 0)
    tops, unders = (faces.gather(2, depths).long() for depths in (past - lengths, past))
    return Runs(lengths, tops, bottoms % MOVED, bottoms // MOVED, unders)


def standings_of_faces(foundations: Tensor, rules: Rules) -> Tensor:
    """Of shape (n, CODES)."""
    step = SUITS * rules.step
    up = pad(foundations.flatten(1).long(), (SUITS + 2 * step, 0), value=rules.decks)
    second_before, before, own = up.clamp(max=COPIES - 1).unfold(1, CODES, step).unbind(1)
    return (second_before * COPIES + before) * COPIES + own


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return Links(rows, len(table)).gather(table)


def to_both_ends(tops: Tensor, bottoms: Tensor, size: int) -> Links:
    """Links from runs to a table of shape (n, size, ENDS), flattened."""
    firsts = size * torch.arange(len(tops), device=tops.device)[:, None, None]
    rows = torch.stack([(firsts + tops) * ENDS, (firsts + bottoms) * ENDS + 1], -1)
    return Links(rows, len(tops) * size * ENDS)


def with_neighbours(by_rank: Tensor, rules: Rules) -> Tensor:
    """Joins each rank's vector to those a step lower and a step higher. Ranks are dimension 1."""
    padded = pad(by_rank, (0, 0) * (by_rank.dim() - 2) + (rules.step, rules.step))
    return torch.cat([padded[:, :RANKS], by_rank, padded[:, -RANKS:]], -1)
