"""The one loop that advances, checks, saves and resumes, whichever learner it drives.

Every process of a run goes through it, and all keep the same history. Only the leader has a folder.
"""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import TypeVar

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.networks.policy import set_weights, weights_of
from solitaire_agents.storage.checkpoints import Checkpoint, History, write_checkpoint
from solitaire_agents.storage.packing import pack, unpack
from solitaire_agents.training.run.interrupts import CtrlC
from solitaire_agents.training.run.tasks import Task
from solitaire_agents.training.run.team import Team
from solitaire_agents.training.run.upgrading import upgraded_state
from solitaire_agents.workers.progress import progress_bar
from solitaire_envs.errors import InputError

Result = TypeVar("Result")

CHECKPOINT_SECONDS = 20
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Loop:
    history: History

    def __init__(self, team: Team, task: Task) -> None:
        self._team, self._task = team, task
        self._schedule, self._unit = task.plan.schedule, task.stage.unit
        self._ctrl_c = CtrlC()
        self._is_interrupted = self._is_saved = False
        self.is_stopped = False
        """Whether the learner has asked to stop."""

    def run(self, progress: bool, seconds: float = math.inf) -> bool:
        """Go on from the checkpoint, for at most about `seconds`. Return whether it finished."""
        start, is_new_here = self._team.meet("the start", None, lambda _: self._deal_out())
        self.history = start.history
        if self._schedule.is_finished(self.history, self._unit):
            return True
        with self._task.begun(start.weights, self.history) as self._trainee:
            self._restore(start, is_new_here)
            # An error may come in the middle of a round, so it leaves the last checkpoint alone.
            with self._ctrl_c:
                self._go_on(progress and self._team.rank == 0, self.history.seconds + seconds)
                self._save()
                self._agree_on_ctrl_c()
        if self._is_interrupted:
            raise KeyboardInterrupt
        return self._schedule.is_finished(self.history, self._unit)

    def _go_on(self, progress: bool, last_second: float) -> None:
        history, schedule = self.history, self._schedule
        self._is_saved, self._saved_at = True, history.seconds
        looks = {"desc": self._task.name, "bar_format": BAR}
        with progress_bar(1, schedule.share_done(history), progress, **looks) as bar:
            while not (self._is_interrupted or self._is_over()):
                if self.is_stopped or schedule.is_check_due(history, self._unit):
                    bar.set_postfix_str(self._check(), refresh=False)
                elif history.seconds > last_second:
                    break
                else:
                    self._advance()
                if history.seconds - self._saved_at > CHECKPOINT_SECONDS:
                    self._save()
                bar.update(schedule.share_done(history) - bar.n)

    def _is_over(self) -> bool:
        if self.is_stopped:
            return bool(self.history.checks[-1][self._unit] == self.history.work)
        return self._schedule.is_finished(self.history, self._unit)

    def _advance(self) -> None:
        history, share_done = self.history, self._schedule.share_done(self.history)
        with self._team.averaging_gradients():
            rounds = self._on_the_clock("a round's end", lambda: self._trainee.advance(share_done))
        self._team.average_buffers(self._trainee.policy)
        self._is_saved = False
        history.work = self._task.counted(history.work + sum(it.work for it in rounds))
        for _, figures, asks_to_stop in rounds:
            self.is_stopped |= asks_to_stop
            self._task.log.add_figures(figures)
            for name, figure in figures.items():
                total, count = history.figures.get(name, (0.0, 0))
                history.figures[name] = [total + figure, count + 1]
        self._task.log.end_round(history.work, self._schedule.share_done(history))

    def _check(self) -> str:
        """Return its result in a few words."""
        history, team = self.history, self._team
        self._save()  # If a kill cuts the check short, a resume makes the same one again.
        rates, *_ = self._on_the_clock("a check's end", lambda: self._task.measure(history))
        if not history.work:
            history.seconds = history.cpu_seconds = 0.0  # The budget starts after the first check.
        recent = [
            won for its in team.share("a check", self._trainee.envs.recent_wins) for won in its
        ]
        figures = {name: total / count for name, (total, count) in history.figures.items()}
        in_envs = sum(recent) / len(recent) if recent else math.nan
        rates = {"training_win_rate": figures.pop("training_win_rate", in_envs)} | rates
        times = {"seconds": round(history.seconds, 1), "cpu_seconds": round(history.cpu_seconds, 1)}
        history.checks.append({self._unit: history.work} | times | rates | figures)
        history.figures, self._is_saved = {}, False
        team.lead("keeping the weights", lambda: self._task.keep(history, rates, self._is_over()))
        self._save()
        self._agree_on_ctrl_c()
        column = self._task.stage.columns[-1]
        return f"{rates[column]:.0%} {column} at {history.work:,} {self._unit}".replace("_", " ")

    def _on_the_clock(self, topic: str, work: Callable[[], Result]) -> list[Result]:
        """Every process's result. They agree on the time that it took, and so on when to stop."""
        started, cpu_started = time.monotonic(), time.process_time()
        result = work()
        times = time.monotonic() - started, time.process_time() - cpu_started
        said = self._team.share(topic, (result, *times, self._ctrl_c.was_pressed))
        results, seconds, cpu_seconds, presses = zip(*said, strict=True)
        self.history.seconds += max(seconds)
        self.history.cpu_seconds += sum(cpu_seconds)
        self._is_interrupted = any(presses)
        return list(results)

    def _agree_on_ctrl_c(self) -> None:
        self._is_interrupted = any(self._team.share("a pause", self._ctrl_c.was_pressed))

    def _save(self) -> None:
        def write(said: list[bytes | None]) -> list[None]:
            states = [state for state in said if state is not None]
            checkpoint = Checkpoint(weights_of(self._trainee.policy), self.history, states)
            write_checkpoint(self._task.folder, self._task.stage, checkpoint)
            return [None] * len(said)

        if not self._is_saved:
            if not self._trainee.has_finite_weights():
                raise NotANumberError("the weights have turned NaN or infinite")
            # Before its first round, a learner is as it was made.
            state = pack(self._trainee.state_dict()) if self.history.seconds else None
            self._team.meet("a checkpoint", state, write)
        self._is_saved, self._saved_at = True, self.history.seconds

    def _deal_out(self) -> list[tuple[Checkpoint, bool]]:
        """To each process its own state or, if it is new to the run, another's to branch off."""
        checkpoint = self._task.starting_point()
        count = max(1, len(checkpoint.states))
        return [
            (
                dataclasses.replace(checkpoint, states=checkpoint.states[rank % count :][:1]),
                rank >= count,
            )
            for rank in range(self._team.size)
        ]

    def _restore(self, start: Checkpoint, is_new_here: bool) -> None:
        if not (start.states or start.older_state):
            return
        task, policy = self._task, self._trainee.policy
        try:
            if start.states:
                state = unpack(start.states[0], task.plan.device)
            else:
                state = upgraded_state(policy.network.upgraded(start.older_state), task.stage)
        except ValueError as error:
            where = f"{task.stage.checkpoint} in {task.folder}"
            raise InputError(f"cannot read {where}: {error}") from None
        set_weights(policy, start.weights)  # The learner may have begun by setting others.
        self._trainee.load_state_dict(state)
        if is_new_here or "rng" not in state:
            self._trainee.branch_off(self._team.rank, self.history.work)
