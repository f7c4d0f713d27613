"""All that a member may see: every site's history, the calendar, and what is already known of the future."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from bayesbed.core.panel import Panel
from bayesbed.past.history import History


@dataclass(frozen=True, eq=False)
class Context:
    """A forecast from an origin may use only what `as_of(origin)` holds."""

    panel: Panel
    screen: bool = True
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def history(self) -> History:
        return History(self.panel, self.screen)

    def as_of(self, origin: int) -> Self:
        """Without the occupancy after an origin."""
        return type(self)(self.panel.head(origin + 1), self.screen)

    def shared[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something that several members need, computed by the first to ask."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def forget(self) -> None:
        """Free what was shared."""
        self._shared.clear()
