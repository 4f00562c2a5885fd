"""Sets that iterate in sorted order, and so in the same order on every machine.

A plain set of texts is in an order that depends on the process's hash seed. Between peers, a loop
such as `for name in self.wanted - self.found` would then cause a desync. So what an operation
makes from a field's set is sorted too, as is a set in a call or a hello.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

SortKey = Callable[[Any], Any]
_OPERATIONS = (
    *("copy", "union", "intersection", "difference", "symmetric_difference"),
    *(f"__{side}{name}__" for name in ("or", "and", "sub", "xor") for side in ("", "r")),
)


def _in_order(items: Iterable[Any], key: SortKey) -> list[Any]:
    found = list(items)
    try:
        return sorted(found, key=key)
    except (TypeError, ValueError, LookupError, AttributeError):
        return found  # The game has mixed in items of another type, for which there is no order.


class SortedSet(set[Any]):
    """A set that is in no field, and can be changed freely."""

    __slots__ = ("sort_key",)
    sort_key: SortKey

    def __new__(cls, *args: Any) -> Any:
        return set(*args)

    @classmethod
    def sorted_by(cls, items: Iterable[Any], key: SortKey) -> "SortedSet":
        made = set.__new__(SortedSet)
        set.update(made, items)
        made.sort_key = key
        return made

    def __iter__(self) -> Iterator[Any]:
        return iter(_in_order(super().__iter__(), self.sort_key))

    def __reduce__(self) -> tuple[Any, ...]:
        return set, (list(self),)

    def __repr__(self) -> str:
        return f"{{{repr(list(self))[1:-1]}}}" if self else "set()"

    def pop(self) -> Any:
        if not self:
            raise KeyError("pop from an empty set")
        self.remove(item := list(self)[-1])
        return item


class SortedFrozenSet(frozenset[Any]):
    """The value of a frozenset field."""

    __slots__ = ("ordered", "sort_key")
    ordered: list[Any]
    sort_key: SortKey

    def __new__(cls, *args: Any) -> Any:
        return frozenset(*args)

    @classmethod
    def sorted_by(cls, items: Iterable[Any], key: SortKey) -> Self:
        made = frozenset.__new__(cls, items)
        made.ordered, made.sort_key = _in_order(frozenset.__iter__(made), key), key
        return made

    def __iter__(self) -> Iterator[Any]:
        return iter(self.ordered)

    def __reduce__(self) -> tuple[Any, ...]:
        return frozenset, (self.ordered,)

    def __repr__(self) -> str:
        return f"frozenset({{{repr(self.ordered)[1:-1]}}})" if self else "frozenset()"


def _with_sorted_result(operation: Callable[..., Any], name: str) -> Callable[..., Any]:
    def method(self: Any, *others: Any) -> Any:
        if (result := operation(self, *others)) is NotImplemented:
            return result
        # As in Python, an operator's result is frozen if its left operand is.
        is_frozen = isinstance(others[0] if name.startswith("__r") else self, frozenset)
        return (SortedFrozenSet if is_frozen else SortedSet).sorted_by(result, self.sort_key)

    return method


for _cls, _base in ((SortedSet, set), (SortedFrozenSet, frozenset)):
    for _name in _OPERATIONS:
        setattr(_cls, _name, _with_sorted_result(getattr(_base, _name), _name))
