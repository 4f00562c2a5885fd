"""An index from an id to the values that refer to it, so that a despawn visits only those."""

from collections.abc import Collection, Hashable
from typing import Any


class ReferrerIndex:
    """A *referrer* is whatever its user wants to find again, such as one field of one entity."""

    def __init__(self) -> None:
        self.by_id: dict[int, set[Any]] = {}
        self._ids: dict[Hashable, tuple[int, ...]] = {}

    def file(self, referrer: Hashable, ids: Collection[int]) -> None:
        """Say which ids it now refers to. With none, it is forgotten."""
        before, now = self._ids.pop(referrer, ()), tuple(ids)
        if now:
            self._ids[referrer] = now
        if now == before:
            return
        old, new = set(before), set(now)
        for id in old - new:
            self.by_id[id].remove(referrer)
            if not self.by_id[id]:
                del self.by_id[id]
        for id in new - old:
            self.by_id.setdefault(id, set()).add(referrer)
