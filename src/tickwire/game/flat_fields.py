# cython: wraparound=False
"""How `ship.pos` reaches its columns, for a *flat* field: one whose members each have a column."""

from typing import Any

from tickwire.game.handles import FieldDescriptor, Handle
from tickwire.game.schema.edits import may_write
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.tracked_structures import NumberRanges, StructureMaker, is_same

_WRITE = int(Access.WRITE)


class StructureLink:
    """The `Link` of a flat field's value, which passes on the changes that are made in place."""

    def __init__(self, descriptor: "StructureDescriptor", handle: Handle, cells: list[Any]) -> None:
        self.descriptor = descriptor
        self.handle: Any = handle
        """None once the field has been assigned another value."""
        self.cells = cells
        """What the columns held when the value last agreed with them."""
        self.item = self.descriptor.assemble(cells, self)
        self.leaves = self.descriptor.flatten(self.item)
        """The value's own leaves at that time. A library's vector may have rounded them."""

    def allows(self, label: str) -> bool:
        if self.handle is None:
            return True
        self.handle._tw_place.thread_owner.check(label)
        access = self.handle._tw_place.access
        return access == _WRITE or may_write(access, label)

    def note_change(self) -> None:
        if self.handle is not None and self.item is not None:
            self.descriptor.write_changes(self.handle, self)


class StructureDescriptor:
    """Reads and writes a flat field, such as a vector.

    The value is made from the leaves when it is read, and is the same object until they change by
    some other means than through it.
    """

    def __init__(self, kind: Any, leaves: list[FieldDescriptor]) -> None:
        self.kind, self._leaves = kind, leaves
        self._ranges: NumberRanges | None = getattr(kind, "ranges", None)
        is_shallow = getattr(kind, "is_shallow", False)
        self._maker: StructureMaker | None = getattr(kind, "maker", None) if is_shallow else None
        """These two are shortcuts, for the commonest kinds."""

    def __get__(self, handle: Any, owner: Any) -> Any:
        return self if handle is None else self._read(handle)

    def __set__(self, handle: Any, value: Any) -> None:
        self._write(handle, value)

    def assemble(self, cells: list[Any], link: StructureLink) -> Any:
        if self._maker is not None:
            return self._maker.make(cells, link)
        return self.kind.assemble(iter(cells), link)

    def flatten(self, value: Any) -> tuple[Any, ...]:
        if self._maker is not None:
            state = value._tw_state
            return state.values  # type: ignore[no-any-return]
        return tuple(self.kind.flatten(value))

    def _read(self, handle: Handle) -> Any:
        place = handle._tw_place
        if place.structures is None:
            place.structures = {}
        link = place.structures.get(self)
        if link is None or not self._holds(handle, link.cells):
            if link is not None and place.access != _WRITE:
                link.item = None  # A view makes one on each frame, so this leaves no cycle.
            cells = []
            for leaf in self._leaves:
                cells.append(leaf._read(handle))
            link = place.structures[self] = StructureLink(self, handle, cells)
        return link.item

    def _refresh(self, handle: Handle, link: StructureLink) -> None:
        """Bring the value up to date in place, after its columns have been restored."""
        if not self._holds(handle, link.cells):
            link.cells = []
            for leaf in self._leaves:
                link.cells.append(leaf._read(handle))
            link.item = self.kind.reuse(link.item, self.assemble(link.cells, link))
            link.leaves = self.flatten(link.item)

    def _holds(self, handle: Handle, cells: list[Any]) -> bool:
        for index, leaf in enumerate(self._leaves):
            if not is_same(leaf._read(handle), cells[index]):
                return False
        return True

    def _write(self, handle: Handle, value: Any) -> None:
        place = handle._tw_place
        link = None if place.structures is None else place.structures.get(self)
        if place.thread_owner.is_foreign():
            place.thread_owner.check(self.kind.label)
        if place.access != _WRITE and not may_write(place.access, self.kind.label):
            return
        if link is not None and value is link.item and self._holds(handle, link.cells):
            return  # `pos += step` assigns the vector to itself.
        values = self._checked_leaves(value)
        for index, leaf in enumerate(self._leaves):
            leaf.store(place, values[index])
        if link is not None:
            place.structures.pop(self, None)
            link.handle = link.item = None

    def _checked_leaves(self, value: Any) -> tuple[Any, ...]:
        if self._ranges is not None and value.__class__ is self.kind.cls:
            get = self.kind.values_of if self._maker is None else self._maker.values_of
            values = tuple(get(value))
            if self._ranges.hold(values):
                return values
        return tuple(self.kind.flatten(self.kind.check(value)))

    def write_changes(self, handle: Handle, link: StructureLink) -> None:
        """Store the leaves that have been changed in place, which have been checked."""
        before, values = link.leaves, self.flatten(link.item)
        for index, leaf in enumerate(self._leaves):
            if not is_same(values[index], before[index]):
                leaf.store(handle._tw_place, values[index])
                link.cells[index] = values[index]
        link.leaves = values


def refresh_structures(handles: list[Any]) -> None:
    """After a rollback, have the values that the game may hold agree with the columns again."""
    for handle in handles:
        for descriptor, link in (handle._tw_place.structures or {}).items():
            descriptor._refresh(handle, link)
