"""PPO's hyperparameters: their defaults for each network, and their checks. It needs no torch."""

import dataclasses
from dataclasses import dataclass

from solitaire_agents.networks.spec import NetworkSpec
from solitaire_envs import Rules
from solitaire_envs.engine.records import MAX_ACTIONS
from solitaire_envs.errors import InputError, as_flag, as_positive, as_real, as_whole, check_choice

MAX_BATCH = 2**13  # This and the next keep a run within a machine's memory.
_MAX_ROLLOUT = 2**18
_MAX_EPOCHS = 2**63 - 1
_FOR_AFTERSTATES = {"learning_rate": 3e-3, "value_weight": 10.0, "entropy": 0.002}
_FINE_TUNING_SHARE = 0.1  # A rate that suits new weights would shake trained ones loose.


@dataclass(frozen=True)
class PPOSettings:
    """Each field is also an option of `train`, which explains it."""

    rollout_steps: int = 16
    batch_size: int = 512
    epochs: int = 1
    learning_rate: float = 1e-3
    gamma: float = 0.995
    gae_lambda: float = 0.8
    entropy: float = 0.01
    value_weight: float = 0.5
    optimizer: str = "adam"
    drop_decided: bool = False
    rollout_finalists: int = 0

    @classmethod
    def tuned_for(cls, spec: NetworkSpec, rules: Rules, is_trained: bool = False) -> "PPOSettings":
        """The defaults for a network, whose class may set any in its own `ppo_settings`."""
        tuned = dataclasses.asdict(cls())
        if spec.reads_afterstates:
            tuned |= _FOR_AFTERSTATES
        if spec.reads_afterstates and rules.stock:
            tuned["gamma"] = 1.0
        if hasattr(spec.network_class, "ppo_settings"):
            for name, value in spec.network_class.ppo_settings(rules, **spec.options).items():
                check_choice(f"setting in {spec.name}.ppo_settings,", name, tuned)
                tuned[name] = value
        if is_trained:
            tuned["learning_rate"] *= _FINE_TUNING_SHARE
        return cls(**tuned)

    def checked(self, num_envs: int) -> "PPOSettings":
        """The same, as plain values. Refuse any that is out of range for so many envs."""
        rollout_steps = as_whole("rollout_steps", self.rollout_steps, 2, _MAX_ROLLOUT // num_envs)
        batch_size = as_whole("batch_size", self.batch_size, 2, MAX_BATCH)
        if num_envs * rollout_steps % batch_size:
            raise InputError("batch_size must divide envs times rollout_steps")
        return PPOSettings(
            rollout_steps=rollout_steps,
            batch_size=batch_size,
            epochs=as_whole("epochs", self.epochs, 1, _MAX_EPOCHS),
            learning_rate=as_positive("learning_rate", self.learning_rate, 1),
            gamma=as_real("gamma", self.gamma, 0, 1),
            gae_lambda=as_real("gae_lambda", self.gae_lambda, 0, 1),
            entropy=as_real("entropy", self.entropy, 0, 1),
            value_weight=as_real("value_weight", self.value_weight, 0),
            optimizer=check_choice("optimizer", self.optimizer, ("adam", "soap")),
            drop_decided=as_flag("drop_decided", self.drop_decided),
            rollout_finalists=as_whole("rollout_finalists", self.rollout_finalists, 0, MAX_ACTIONS),
        )


PPO_SETTINGS = tuple(field.name for field in dataclasses.fields(PPOSettings))
