"""An actor-critic for afterstate networks that spends its steps on games that are still in doubt.

Most moves of a game are made after it is as good as won or lost, and they teach little. So after
each rollout, a game whose returns held no surprise makes way for a new deal. A few are played out,
so that the network does not forget how to finish.

The returns are those of the likeliest move, as in Q(lambda), since that is what gets played.

    solitaire-rl train --init pretrained-v1 --learner examples.close_games:CloseGames \\
        --learner-options gamma=1.0 trace=0.5 value_weight=100 --steps 16384 --checks 1
"""

from typing import NamedTuple

import numpy as np
import torch

from solitaire_envs import States

ROLLOUT = 16
RARE = 0.002  # A less likely move is never made, so an update need not judge it.
CLIP, ENTROPY, LONGEST_GRADIENT, WARM_UP = 0.2, 0.002, 0.5, 0.005
FORBIDDEN = -1e9


class Choice(NamedTuple):
    action: np.ndarray
    among: np.ndarray  # A mask of the moves that it was drawn from.
    chance: np.ndarray
    expected: np.ndarray  # The return expected from it,
    average: np.ndarray  # from the policy,
    greedy: np.ndarray  # and from the likeliest move.


class CloseGames:
    minibatches = 4
    dull, spared = 0.3, 0.15  # A share of the mean surprise, and a share of the dull games.

    def __init__(self, policy, envs, rng, rate=0.0015, gamma=0.9985, trace=0.8, value_weight=1000):
        self.policy, self.envs, self.rng = policy.eval(), envs, rng
        self.rate, self.gamma, self.trace, self.value_weight = rate, gamma, trace, value_weight
        self.optimizer = torch.optim.Adam(policy.parameters(), rate, eps=1e-5, fused=True)
        self.is_played_out = np.zeros(envs.num_envs, bool)

    def advance(self, share_done):
        states, choices, rewards, ends = [], [], [], []
        for _ in range(ROLLOUT):
            states.append(self.envs.states)
            choices.append(self.choose(states[-1]))
            _, reward, ended, _, _ = self.envs.step(choices[-1].action)
            rewards.append(reward)
            ends.append(ended)
        returns = self.returns(choices, rewards, ends)
        surprises = np.abs(returns - [choice.expected for choice in choices]).mean(axis=0)
        dropped = self.drop_dull_games(surprises, np.any(ends, axis=0))

        self.optimizer.param_groups[0]["lr"] = self.rate * min(share_done / WARM_UP, 1 - share_done)
        states = States.concatenate(states)
        made = Choice(*map(np.concatenate, zip(*choices, strict=True)))
        shuffled = self.rng.permutation(np.flatnonzero(states.ends == ""))
        for rows in np.array_split(shuffled, self.minibatches):
            self.learn(states[rows], Choice(*(it[rows] for it in made)), returns.ravel()[rows])
        return {"env_steps": len(states), "surprise": surprises.mean(), "dropped": dropped}

    @torch.no_grad()
    def choose(self, states):
        actions, log_chances, returns = self.judge(states)
        chances, returns = log_chances.exp().cpu().numpy(), returns.cpu().numpy()
        chances *= chances > RARE
        chances /= chances.sum(axis=1, keepdims=True)
        drawn = (chances / self.rng.exponential(size=chances.shape)).argmax(axis=1)
        among = np.zeros((len(states), states.rules.actions), bool)
        among[chances.nonzero()[0], actions[chances > 0]] = True
        rows = np.arange(len(states))
        made = (table[rows, drawn] for table in (chances, returns))
        average, greedy = (chances * returns).sum(axis=1), returns[rows, chances.argmax(axis=1)]
        return Choice(actions[rows, drawn], among, *made, average, greedy)

    def returns(self, choices, rewards, ends):
        """Of shape (steps, envs). A move hands back only what it earned beyond its promise."""
        returns = np.zeros(np.shape(rewards), np.float32)
        later = self.choose(self.envs.states).greedy
        for step, choice in reversed(list(enumerate(choices))):
            returns[step] = rewards[step] + self.gamma * np.where(ends[step], 0, later)
            later = choice.greedy + self.trace * (returns[step] - choice.expected)
        return returns

    def drop_dull_games(self, surprises, has_ended):
        self.is_played_out &= ~has_ended
        is_dull = (surprises < self.dull * surprises.mean()) & ~has_ended
        self.is_played_out |= is_dull & (self.rng.random(len(is_dull)) < self.spared)
        is_dropped = is_dull & ~self.is_played_out
        if is_dropped.any():
            self.envs.reset(options={"reset_mask": is_dropped})
        return is_dropped.mean()

    def learn(self, states, made, returns):
        """PPO's clipped loss for the preference, and a squared error for the move's return."""
        actions, log_chances, expected = self.judge(states, made.among)
        place = np.arange(len(states)), (actions == made.action[:, None]).argmax(axis=1)
        advantages = expected.new_tensor(returns - made.average)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratio = log_chances[place].exp() / expected.new_tensor(made.chance)
        gain = torch.min(advantages * ratio, advantages * ratio.clamp(1 - CLIP, 1 + CLIP))
        error = (expected[place] - expected.new_tensor(returns)).square()
        entropy = -(log_chances.exp() * log_chances).sum(1)
        self.optimizer.zero_grad()
        (self.value_weight * error - gain - ENTROPY * entropy).mean().backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), LONGEST_GRADIENT)
        self.optimizer.step()

    def judge(self, states, masks=None):
        """Actions, log-probabilities and returns, with a column for each move that was judged."""
        rows, listed, logits, returns = self.policy(states, masks)
        columns = np.arange(len(rows)) - rows.searchsorted(rows)
        shape = len(states), columns.max(initial=0) + 1
        actions = np.zeros(shape, int)
        in_rows, expected = logits.new_full(shape, FORBIDDEN), returns.new_zeros(shape)
        actions[rows, columns], in_rows[rows, columns] = listed, logits
        expected[rows, columns] = returns
        return actions, in_rows.log_softmax(1), expected

    def state_dict(self):
        return {"optimizer": self.optimizer.state_dict(), "is_played_out": self.is_played_out}

    def load_state_dict(self, state):
        self.optimizer.load_state_dict(state["optimizer"])
        self.is_played_out = state["is_played_out"]
