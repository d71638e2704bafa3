"""Where work runs: on this machine's threads, or on Spark."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from sspc_spark.compute.threads import Spread, ThreadSpread, time_allowed

Value = TypeVar("Value")
Held = TypeVar("Held", covariant=True)


class Shared(Protocol[Held]):
    """A large value that tasks read. Put this in a task's closure, and not the value."""

    @property
    def value(self) -> Held: ...

    def destroy(self) -> None:
        """Free the workers' copies now."""


class Engine(Spread, Protocol):
    """A `Spread` that can also send values to its tasks and stop them. `Rows.engine` gives one."""

    def share(self, value: Value) -> Shared[Value]: ...

    def deadline(self, seconds: float) -> AbstractContextManager[None]:
        """Raise BudgetError once the block has taken `seconds`. No one else's work is stopped."""

    def close(self) -> None:
        """Free what the last spread left with the workers. The engine can still be used."""


@dataclass(frozen=True)
class _Here(Generic[Value]):
    value: Value

    def destroy(self) -> None:
        """Threads hold no copy."""


class LocalEngine(ThreadSpread):
    def share(self, value: Value) -> Shared[Value]:
        return _Here(value)

    def deadline(self, seconds: float) -> AbstractContextManager[None]:
        return time_allowed(seconds)

    def close(self) -> None:
        """Threads hold no copy."""
