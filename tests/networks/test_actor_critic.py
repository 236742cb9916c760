import copy
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecMonitor

from own_networks import Ahead, Flat
from solitaire_agents import ActorCritic, SB3VecEnv, evaluate, load_agent
from solitaire_agents.cli import parse
from solitaire_agents.cli.play import gather
from solitaire_agents.networks.moves.move_network import PREFERENCE_HEAD
from solitaire_envs import Game, MaskInObservation, sample_actions
from solitaire_envs.errors import InputError

pytestmark = pytest.mark.usefixtures("without_charts")
TINY = "CastleMountTiny-v0"
CARDS = {"observation": "cards", "reward": "shaped"}
SHOWN = {"moves": "cards", "tokens": "cards", "piles": "cards", "mlp": "features"}
every_policy = pytest.mark.parametrize(
    ("policy", "shown"), [*SHOWN.items(), (Ahead, "cards"), (Flat, "tokens")]
)


def under_way(env_id=TINY, **options):
    """Some envs after a few moves, with their observations and masks."""
    envs = gym.make_vec(env_id, 24, autoreset_mode="SameStep", **CARDS | options)
    rng, (_, info) = np.random.default_rng(0), envs.reset(seed=0)
    for _ in range(15):
        observations, *_, info = envs.step(sample_actions(info["action_mask"], rng))
    return envs, torch.tensor(observations), torch.tensor(info["action_mask"]).bool()


@every_policy
@pytest.mark.parametrize("env_id", [TINY, "MountOlympus-v0"])
def test_observations_in_any_order_and_dtype_are_judged_as_their_states_are(policy, shown, env_id):
    envs, observations, masks = under_way(env_id, observation=shown)
    network, order = ActorCritic(envs, policy), torch.randperm(24)
    logits, values = network(observations[order].float(), masks[order].float())
    rows, actions, listed, returns = network(envs.states[order.numpy()])
    torch.testing.assert_close(logits[rows, actions], listed)
    chances = logits.softmax(1)[rows, actions]
    expected = torch.zeros(24).index_add(0, torch.tensor(rows), chances * returns)
    torch.testing.assert_close(values, expected, atol=1e-4, rtol=0)


@every_policy
def test_an_allowed_move_outranks_a_masked_one_and_a_row_with_none_is_finite(policy, shown):
    envs, observations, masks = under_way(observation=shown)
    network = ActorCritic(envs, policy)
    masks[np.arange(24), network(observations, masks)[0].argmax(1)] = False
    masks[0], observations[0] = False, 0
    (logits, values), returns = (
        network(observations, masks),
        network.action_values(observations, masks),
    )
    for table in (logits, returns):
        assert table[masks].min() > table[~masks].max()
    entropy = torch.distributions.Categorical(logits=logits).entropy()
    (entropy.sum() + values.sum() + returns[masks].sum()).backward()
    assert all(
        param.grad.isfinite().all() for param in network.parameters() if param.grad is not None
    )
    assert torch.equal(returns[masks.any(1)].amax(1) > -5, masks[masks.any(1)].any(1))


def test_it_starts_from_pretrained_and_plays_its_games():
    network = ActorCritic(gym.make("MountOlympus-v0", **CARDS), init="pretrained-v2")
    copies = {"copied": copy.deepcopy(network), "pickled": pickle.loads(pickle.dumps(network))}
    results = evaluate("MountOlympus-v0", {**copies, "shipped": "pretrained-v2"}, "1-20")
    assert len({score.mean_moves for score in results.values()}) == 1
    assert results["copied"].profile.trained_with["teacher"].endswith("started from pretrained-v2")


def test_its_table_says_only_what_is_known_of_its_training():
    network = ActorCritic(gym.make(TINY, **CARDS))
    assert "untrained" in str(evaluate(TINY, {"it": network}, 1))
    network.module.heads.bias.data += 1
    assert "| it | unknown |" in evaluate(TINY, {"it": network}, 1).to_markdown()
    network.trained_with = {"env_steps": 1234}
    assert "| it | 1,234 |" in evaluate(TINY, {"it": network}, 1).to_markdown()


def test_the_page_and_load_agent_take_it_by_name():
    made = f"ActorCritic(gym.make({TINY!r}, **{CARDS}))"
    Path("made.py").write_text(
        f"import gymnasium as gym\nfrom solitaire_agents import *\nnet = {made}"
    )
    adviser = gather(
        parse(["play", "--game", "castle_mount_tiny", "--agents", "made:net"])
    ).advisers["made:net"]
    assert adviser.advise(Game("castle_mount_tiny", 1), [])["chances"]
    assert load_agent("made:net", TINY).probabilities(under_way()[0].states).sum() == pytest.approx(
        24
    )


def test_torchs_seed_decides_new_weights():
    def table(seed):
        torch.manual_seed(seed)
        return ActorCritic(gym.make(TINY, **CARDS)).module.table

    assert torch.equal(table(1), table(1))
    assert not torch.equal(table(1), table(2))


@pytest.mark.parametrize(
    "make",
    [
        lambda id_, options: MaskInObservation(gym.make(id_, **options), "rllib"),
        lambda id_, options: gym.wrappers.vector.RecordEpisodeStatistics(
            gym.make_vec(id_, 2, **options)
        ),
        lambda id_, options: gym.make_vec(id_, 2, vectorization_mode="sync", **options),
        lambda id_, options: VecMonitor(SB3VecEnv(id_, 2, **options)),
        lambda id_, options: make_vec_env(id_, 2, env_kwargs=options),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Monitor")
def test_the_rules_and_the_reward_are_read_from_any_kind_of_env(make):
    options = {"observation": "cards", "reward": "win", "open_spaces": True}
    setup = ActorCritic(make("MountOlympus-v0", options)).setup
    assert (setup.reward, setup.rules.open_spaces) == ("win", True)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda *_: ActorCritic(gym.make(TINY)), 'make the env with observation="cards"'),
        (
            lambda *_: ActorCritic(gym.make("CartPole-v1")),
            "CartPoleEnv is no env of solitaire_envs",
        ),
        (lambda *_: ActorCritic(make_vec_env("CartPole-v1")), "is no env of solitaire_envs"),
        (lambda net, seen, masks: net(seen, masks[:, 1:]), r"masks must have shape \(24, "),
        (lambda net, seen, masks: net(seen[0], masks[0]), r"observations must have shape \(n, "),
        (lambda net, seen, masks: net(seen / 2, masks), 'row 0 is no "cards" observation'),
        (lambda net, *_: evaluate("mount_olympus", [net], 1), "does not fit mount_olympus"),
    ],
)
def test_a_misuse_gets_one_line_that_names_the_cause(misuse, cause):
    envs, observations, masks = under_way()
    with pytest.raises(InputError, match=cause) as caught:
        misuse(ActorCritic(envs), observations, masks)
    assert "\n" not in str(caught.value)


def test_weights_of_another_game_are_refused(tiny_run):
    with pytest.raises(InputError, match="trained on mount_olympus, not castle_mount_tiny"):
        ActorCritic(gym.make(TINY, **CARDS), init=tiny_run)


def test_no_one_changed_entry_lets_an_impossible_position_reach_a_kernel():
    envs, observations, masks = under_way("MountOlympus-v0")
    network, rng = ActorCritic(envs), np.random.default_rng(0)
    piles_and_heights = observations[0, : -(52 + 3)]
    for place in piles_and_heights.nonzero()[:, 0]:
        spoiled = observations[:1].clone()
        spoiled[0, place] = rng.choice([-128, -1, 61, 127])
        with pytest.raises(InputError, match="row 0"):
            network(spoiled, masks[:1])


def test_a_move_off_the_shortlist_is_passed_over_and_pulls_on_no_weight():
    envs, observations, masks = under_way("CastleMount-v0")
    network = ActorCritic(envs, init="pretrained-v3")
    rows, actions, *_ = network(envs.states)
    is_off = masks.clone()
    is_off[rows, actions] = False
    log_probs = network(observations, masks)[0].log_softmax(1)[is_off]
    torch.testing.assert_close(log_probs, torch.full_like(log_probs, -20), atol=1e-3, rtol=0)
    log_probs.mean().backward()
    assert network.module.heads.weight.grad.abs().max() < 1e-4
    returns = network.action_values(observations, masks)
    lowest = returns.where(masks & ~is_off, torch.inf).amin(1, keepdim=True)
    gaps = (lowest - returns)[is_off]
    assert 0.1 < gaps.min() <= gaps.max() < 0.2


def test_dueling_q_values_rank_the_moves_as_the_logits_do_and_train_the_preferences():
    envs, observations, masks = under_way("CastleMount-v0")
    plain = ActorCritic(envs, init="pretrained-v3")
    dueling = ActorCritic(envs, init="pretrained-v3", dueling=True)
    logits = plain(observations, masks)[0]
    assert torch.equal(dueling(observations, masks)[0], logits)
    for network in (plain, dueling):
        q_values = network.action_values(observations, masks)
        assert torch.equal(q_values.argmax(1), logits.argmax(1)) == (network is dueling)
        q_values[masks].sum().backward()
        assert network.module.heads.bias.grad[PREFERENCE_HEAD].bool() == (network is dueling)


def test_a_state_dict_that_names_no_reward_loads_and_plays_as_it_did():
    stored = load_file(Path(__file__).parents[1] / "fixtures/actor-critic-v1.safetensors")
    network = ActorCritic(gym.make(TINY, **CARDS), "tokens", width=4)
    network.load_state_dict(stored)
    assert evaluate(TINY, {"it": network}, "1-4")["it"].outcomes["moves"].tolist() == [
        9,
        7,
        151,
        50,
    ]
