"""`entity.attach` and `entity.attached_to`: who may be attached to what."""

from typing import TYPE_CHECKING, Any

from tickwire.game.riders import MAX_CARRIERS, carrier_id, carriers_of, riders_of, set_carrier
from tickwire.game.schema.edits import may_write
from tickwire.game.schema.errors import UsageError

if TYPE_CHECKING:
    from tickwire.game.store import Store


class AttachedTo:
    """The descriptor of `attached_to`. It has no `__set__`, so a game's own attribute hides it."""

    def __get__(self, entity: Any, owner: type) -> Any:
        if entity is None:
            return self
        return entity._tw_place.store.entity(id) if (id := carrier_id(entity)) else None


def attach(rider: Any, carrier: Any) -> None:
    place = rider._tw_place
    if carrier is not None:
        _check_types(rider, carrier)
    elif not carrier_id(rider):
        return
    store: Store | None = place.store
    if store is None:
        raise UsageError(f"spawn this {type(rider).__name__} before attaching it")
    if store.role.is_inert:
        return
    store.role.thread_owner.check("the world")
    is_here = carrier is not None and carrier._tw_place.store is store
    if is_here and carrier.id == carrier_id(rider):
        return
    if not may_write(place.access, f"{type(rider).__name__}.attached_to"):
        return
    if carrier is not None:
        carrier = _counterpart(store, carrier)
    gone = [each for each in (rider, carrier) if each is not None and each._tw_place.row < 0]
    if gone and store.role.is_authority:
        raise UsageError(f"cannot attach {_name(rider)}: {_name(gone[0])} has been despawned")
    # In prediction, a spawn that the client does not predict is in no table either.
    if gone or (id := 0 if carrier is None else carrier.id) == carrier_id(rider):
        return
    if carrier is not None:
        _check_chain(store, rider, carrier)
    store.role.before_attach(rider, carrier)
    set_carrier(rider, id)


def _name(entity: Any) -> str:
    return f"{type(entity).__name__}#{entity.id}"


def _check_types(rider: Any, carrier: Any) -> None:
    if not getattr(carrier, "_tw_has_position", False) or isinstance(carrier, type):
        raise TypeError(f"attach() takes an entity or None, not {carrier!r:.60}")
    for shape in (rider._tw_shape, carrier._tw_shape):
        if not shape.position:
            raise UsageError(
                f"attach() needs a position, such as x and y or a vector named pos, and "
                f"{shape.name} has none"
            )
        if shape.pose is None:
            raise UsageError(
                f"attach() needs a position that everyone is sent, and that of {shape.name} has "
                "an audience"
            )
    if rider._tw_shape.owner_sent:
        raise UsageError(
            f"{type(rider).__name__} cannot be attached, because its owner sends its position. "
            "It can still carry others"
        )


def _counterpart(store: "Store", carrier: Any) -> Any:
    """The store's own object for a carrier. For one from `as_seen_by` that has gone, it is None."""
    theirs = carrier._tw_place.store
    if theirs is None:
        raise UsageError(f"spawn this {type(carrier).__name__} before attaching anything to it")
    if theirs is store:
        return carrier
    if store.role.is_authority and theirs.role is not store.role:
        raise UsageError(f"{_name(carrier)} is in another world")
    return store.entity(carrier.id)


def _check_chain(store: "Store", rider: Any, carrier: Any) -> None:
    if problem := chain_problem(store, rider, carrier):
        raise UsageError(f"cannot attach {_name(rider)} to {problem}")


def chain_problem(store: "Store", rider: Any, carrier: Any) -> str:
    """The end of a sentence that says why this would make a bad chain, or else nothing."""
    under = [carrier, *carriers_of(store, carrier)]
    if carrier is rider:
        return "itself"
    if any(each is rider for each in under):
        return f"{_name(carrier)}, which it carries: that would be a cycle"
    level = [rider]
    for _ in range(MAX_CARRIERS - len(under) + 1):
        if not (level := [each for below in level for each in riders_of(store, below.id)]):
            return ""
    return f"{_name(carrier)}: a chain can have at most {MAX_CARRIERS} carriers"


def reattach(store: "Store", rider: Any, id: int) -> bool:
    """Attach an entity as a file or another server says, if that is possible. Returns whether."""
    carrier = store.entity(id)
    if carrier is None or rider._tw_place.row < 0 or rider._tw_shape.owner_sent:
        return False
    if not (rider._tw_shape.pose and carrier._tw_shape.pose):
        return False
    if chain_problem(store, rider, carrier):
        return False
    set_carrier(rider, id)
    return True
