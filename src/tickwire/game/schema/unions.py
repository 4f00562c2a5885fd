"""The kind of a union, such as `Item | None`. A value is a *tag*, which says which of the union's
*options* it is, and then the value itself.

As a field, a union whose options all have a fixed size is flat, as a record is. Its leaves are the
tag and then those of every option, with the options that are not in use at their zeros.
"""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from tickwire.codec.buffers import Reader, Writer, naturals
from tickwire.codec.rope import Blob, Rope, joined
from tickwire.game.schema.choice_kinds import Bool
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.edits import Link
from tickwire.game.schema.kinds import ABSENT_KEY, Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.list_audit import Audit, OptionsAudit
from tickwire.game.schema.number_kinds import Int
from tickwire.game.schema.references import GONE


class Nothing(FieldKind):
    """The option of a union that is None, or a key that a typed dict leaves out."""

    is_flat = True

    def __init__(self, label: str, value: Any) -> None:
        super().__init__(label, "None" if value is None else "absent")
        self.zero = value

    def matches(self, value: Any) -> bool:
        return value is self.zero

    def check(self, value: Any) -> Any:
        if value is not self.zero:
            raise self.wrong_type(value, self.description)
        return value

    def sort_key(self, value: Any) -> int:
        return 0

    def write(self, writer: Writer, value: Any) -> None:
        pass

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        return self.zero

    def leaves(self, name: str) -> list[tuple[str, FieldKind]]:
        return []

    def flatten(self, value: Any) -> list[Any]:
        return []

    def assemble(self, leaves: Iterator[Any], link: Link | None) -> Any:
        return self.zero


class UnionOf(CompositeKind):
    """The kind of a union. `inner` holds its options, of which `Nothing` comes first."""

    def __init__(self, label: str, options: Sequence[FieldKind]) -> None:
        options = sorted(options, key=lambda kind: not isinstance(kind, Nothing))
        super().__init__(label, " | ".join(kind.description for kind in options), options)
        self.weight = max(kind.weight for kind in options)
        self.optional = any(kind.matches(None) for kind in options)
        # A bool takes any int, so `bool | float` would otherwise turn 5 into True.
        self._tags_to_try = sorted(range(len(options)), key=lambda at: type(options[at]) is Bool)
        self._tags = [naturals(tag) for tag in range(len(options))]

    @cached_property
    def zero(self) -> Any:
        return self.inner[0].zero

    def tag_of(self, value: Any) -> int:
        """The option whose own type the value has, or else the first that can take it."""
        tags = [tag for tag, kind in enumerate(self.inner) if kind.matches(value)]
        if len(tags) == 1:
            return tags[0]
        for tag in tags or self._tags_to_try:
            with contextlib.suppress(TypeError, ValueError):
                self.inner[tag].check(value)
                return tag
        if not tags and len(real := [k for k in self.inner if not isinstance(k, Nothing)]) == 1:
            return self.inner.index(real[0])  # Its own error says more.
        raise self.wrong_type(value, self.description)

    def option_for(self, value: Any) -> FieldKind:
        return self.inner[self.tag_of(value)]

    def parts(self, value: Any) -> Iterator[tuple[FieldKind, Any]]:
        yield self.option_for(value), value

    def _make_audit(self) -> Audit:
        return OptionsAudit(self)

    def matches(self, value: Any) -> bool:
        return any(kind.matches(value) for kind in self.inner)

    def check(self, value: Any) -> Any:
        return self.option_for(value).check(value)

    def clamp(self, value: Any) -> Any:
        return self.option_for(value).clamp(value)

    def copy(self, value: Any) -> Any:
        return self.option_for(value).copy(value)

    def attach(self, value: Any, link: Link) -> None:
        self.option_for(value).attach(value, link)

    def sort_key(self, value: Any) -> Any:
        return (tag := self.tag_of(value)), self.inner[tag].sort_key(value)

    def pruned(self, value: Any, names: IdResolver) -> Any:
        return self.unless_gone(self.option_for(value).pruned(value, names))

    def unless_gone(self, value: Any) -> Any:
        if value is not GONE or not isinstance(self.inner[0], Nothing):
            return value
        return None if self.optional else ABSENT_KEY

    def write(self, writer: Writer, value: Any) -> None:
        writer.natural(tag := self.tag_of(value))
        self.inner[tag].write(writer, value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        kind = self.inner[reader.below(len(self.inner))]
        return self.unless_gone(kind.read(reader, names, access))

    def scan(self, reader: Reader) -> Blob:
        tag = reader.below(len(self.inner))
        return joined(self._tags[tag], False, [self.inner[tag].scan(reader)])

    def part(self, rope: Rope, index: int) -> FieldKind:
        return self.inner[self._tags.index(rope.tag)]

    def freeze(self, value: Any, link: Link, exact: bool) -> Blob:
        tag = self.tag_of(value)
        return joined(self._tags[tag], False, [self.inner[tag].freeze(value, link, exact)])

    def adopt(self, value: Any, blob: Blob) -> None:
        if isinstance(blob, Rope):
            self.part(blob, 0).adopt(value, blob.item(0))

    def thaw_rope(self, rope: Rope, how: Decoding) -> Any:
        return self.unless_gone(self.part(rope, 0).thaw(rope.item(0), how))

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        return self.part(old, 0).update(value, old.item(0), new.item(0), how, in_place)

    def refilled(self, value: Any, fresh: Any) -> Any:
        option = self.option_for(fresh)
        return option.reuse(value, fresh) if option is self.option_for(value) else fresh

    def leaves(self, name: str) -> list[tuple[str, FieldKind]]:
        if not self.is_flat:
            return super().leaves(name)
        tag = Int(self.label, 0, len(self.inner) - 1)
        tag.description = f"which of {self.description}"
        options = [kind.leaves(f"{name}.{at}") for at, kind in enumerate(self.inner)]
        return [(f"{name}.tag", tag), *[leaf for leaves in options for leaf in leaves]]

    @cached_property
    def _zeros(self) -> list[list[Any]]:
        return [[leaf.zero for _, leaf in kind.leaves("")] for kind in self.inner]

    def flatten(self, value: Any) -> list[Any]:
        if not self.is_flat:
            return [value]
        tag, options = self.tag_of(value), self._zeros.copy()
        options[tag] = self.inner[tag].flatten(value)
        return [tag, *[leaf for leaves in options for leaf in leaves]]

    def assemble(self, leaves: Iterator[Any], link: Link | None) -> Any:
        if not self.is_flat:
            return next(leaves)
        tag = next(leaves)
        options = [[next(leaves) for _ in zeros] for zeros in self._zeros]
        return self.inner[tag].assemble(iter(options[tag]), link)
