"""The processes that train one run. They meet in the same order, and the first one leads."""

import contextlib
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, TypeVar

import cloudpickle
import torch
import torch.distributed as dist
from torch.optim.optimizer import register_optimizer_step_pre_hook

from solitaire_envs.errors import InputError

Value = TypeVar("Value")

LONG_WAIT = timedelta(hours=1)
# The leader waits this long for another process, and a few times its own slowest piece of work.
_PATIENCE_SECONDS, _PATIENCE_IN_WORK = 40, 3
_FAILURE = "a failure"
_FRAME_BYTES, _LENGTH_BYTES = 512, 8  # Most messages fit in one frame.


class TeamError(InputError):
    """A process has ended, hangs or is out of step."""


class Team:
    """A team of one. It needs no torch.distributed."""

    rank, size = 0, 1

    def meet(self, topic: str, value: Any, answer: Callable[[list[Any]], list[Any]]) -> Any:
        """The leader turns every process's value into an answer for each."""
        return answer([value])[0]

    def share(self, topic: str, value: Value) -> list[Value]:
        """Every process's value."""
        return self.meet(topic, value, lambda values: [values] * self.size)  # type: ignore[no-any-return]

    def lead(self, topic: str, work: Callable[[], Value]) -> Value:
        """What the leader's work gives."""
        return self.meet(topic, None, lambda _: [work()] * self.size)  # type: ignore[no-any-return]

    def do(self, work: Callable[..., Value], *arguments: object) -> Value:
        """For the leader: have every process call `work(team, *arguments)`."""
        return work(self, *arguments)

    @contextlib.contextmanager
    def averaging_gradients(self) -> Iterator[None]:
        """Before each step of any torch optimizer."""
        yield

    def average_buffers(self, module: torch.nn.Module) -> None:
        """Such as batch norm's statistics, which no gradient keeps alike."""


class DistributedTeam(Team):
    """The processes of torch.distributed's default group."""

    def __init__(self, is_patient: bool) -> None:
        """`is_patient` holds for the first task, in which other machines may have to compile."""
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._is_patient = is_patient
        self._slowest_work, self._met_at = 0.0, time.monotonic()

    def do(self, work: Callable[..., Value], *arguments: object) -> Value:
        self.meet(
            "the next task", None, lambda _: [cloudpickle.dumps((work, arguments))] * self.size
        )
        return self._perform(work, arguments)  # type: ignore[no-any-return]

    def follow(self) -> None:
        """For the others: do as the leader says, until it dismisses them."""
        while task := self.meet("the next task", None, list):
            try:
                self._perform(*pickle.loads(task))
            except Exception as error:
                if not isinstance(error, TeamError):
                    with contextlib.suppress(TeamError):  # The leader may have failed too.
                        _send(0, (_FAILURE, repr(error)))
                raise

    def dismiss(self) -> None:
        self.meet("the next task", None, lambda nothing: nothing)

    def _perform(self, work: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
        result = work(self, *arguments)
        self._is_patient, self._slowest_work = False, 0.0
        return result

    def meet(self, topic: str, value: Any, answer: Callable[[list[Any]], list[Any]]) -> Any:
        if self.rank > 0:
            _send(0, (topic, value))
            return _receive(0, LONG_WAIT)
        self._slowest_work = max(self._slowest_work, time.monotonic() - self._met_at)
        patience = timedelta(seconds=_PATIENCE_SECONDS + _PATIENCE_IN_WORK * self._slowest_work)
        values = [value]
        for rank in range(1, self.size):
            their_topic, theirs = _receive(rank, LONG_WAIT if self._is_patient else patience)
            if their_topic == _FAILURE:
                raise TeamError(f"process {rank} failed: {theirs}")
            if their_topic != topic:
                raise TeamError(
                    f"process {rank} fell out of step: it is at {their_topic}, and process 0 is "
                    f"at {topic}. A learner must make the same updates in every process"
                )
            values.append(theirs)
        answers = answer(values)
        for rank in range(1, self.size):
            _send(rank, answers[rank])
        self._met_at = time.monotonic()
        return answers[0]

    @contextlib.contextmanager
    def averaging_gradients(self) -> Iterator[None]:
        def before_a_step(optimizer: torch.optim.Optimizer, args: Any, kwargs: Any) -> None:
            if threading.current_thread() is not ours:  # The hook is on every thread's optimizers.
                return
            if any(map(callable, (*args, *kwargs.values()))):
                raise TeamError("on several processes, optimizer.step can take no closure")
            self._average([it for group in optimizer.param_groups for it in group["params"]])

        ours = threading.current_thread()
        with register_optimizer_step_pre_hook(before_a_step):
            yield

    def _average(self, parameters: list[torch.Tensor]) -> None:
        topic = f"an update of {sum(it.numel() for it in parameters):,} weights"
        has_gradients = self.share(topic, [it.grad is not None for it in parameters])
        used = [it for it, *has in zip(parameters, *has_gradients, strict=True) if any(has)]
        dense = [torch.zeros_like(it) if it.grad is None else it.grad.to_dense() for it in used]
        for parameter, mean in zip(used, self._means(dense), strict=True):
            is_sparse = parameter.grad is not None and parameter.grad.is_sparse
            parameter.grad = mean.to_sparse(1) if is_sparse else mean

    def average_buffers(self, module: torch.nn.Module) -> None:
        buffers = [it for it in module.buffers() if it.is_floating_point()]
        if buffers:
            # A constant must stay exact, and a mean of equal numbers may round.
            for buffer, mean in zip(buffers, self._means(buffers, torch.float64), strict=True):
                buffer.detach().copy_(mean)

    def _means(self, tensors: list[torch.Tensor], dtype: Any = None) -> list[torch.Tensor]:
        if not tensors:
            return []
        joined = torch.cat([it.detach().flatten() for it in tensors]).to(dtype)
        try:
            dist.all_reduce(joined)
        except RuntimeError as error:
            raise TeamError("a process ended while gradients were being averaged") from error
        parts = joined.div_(self.size).split_with_sizes([it.numel() for it in tensors])
        return [part.view(it.shape).to(it.dtype) for part, it in zip(parts, tensors, strict=True)]


def _send(rank: int, message: object) -> None:
    body = pickle.dumps(message)
    whole = bytearray(len(body).to_bytes(_LENGTH_BYTES) + body).ljust(_FRAME_BYTES)
    with _with_process(rank, LONG_WAIT):
        for part in torch.frombuffer(whole, dtype=torch.uint8).tensor_split([_FRAME_BYTES]):
            if len(part):
                dist.send(part, rank)


def _receive(rank: int, patience: timedelta) -> Any:
    def take(count: int) -> bytearray:
        part = bytearray(count)
        with _with_process(rank, patience):
            dist.irecv(torch.frombuffer(part, dtype=torch.uint8), rank).wait(patience)  # type: ignore[union-attr]
        return part

    frame = take(_FRAME_BYTES)
    rest = _LENGTH_BYTES + int.from_bytes(frame[:_LENGTH_BYTES]) - _FRAME_BYTES
    return pickle.loads(frame[_LENGTH_BYTES:] + (take(rest) if rest > 0 else b""))


@contextlib.contextmanager
def _with_process(rank: int, patience: timedelta) -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    except RuntimeError as error:
        seconds = patience.total_seconds()
        has_hung = time.monotonic() - started >= seconds
        cause = f"gave no answer for {seconds:.0f} seconds" if has_hung else "has ended"
        raise TeamError(f"process {rank} {cause}") from error
