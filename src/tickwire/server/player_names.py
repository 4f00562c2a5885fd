"""What an operator is told that a player is called."""

from tickwire.game.player import Player
from tickwire.game.schema.text_kinds import Text
from tickwire.game.store import Store
from tickwire.game.table import owned_in_id_order
from tickwire.game.text import shorten

_FIELDS = ("name", "nickname", "username")
_LONGEST_NAME = 400


def player_names(store: Store, only: Player | None = None) -> dict[int, str]:
    """By id, the names of those players who have one, or `only` that player's.

    A name is a field such as `name`, theirs or an entity's, or else their account's.
    """
    players = [only] if only else store.game.players
    accounts = ((p.id, p.account.name or p.account.display_name) for p in players if p.account)
    names = {id: name for id, name in accounts if name}
    for table in [*reversed(store.entity_tables), *filter(None, [store.player_table])]:
        for field in table.shape.fields:
            if field.name in _FIELDS and isinstance(field.kind, Text):
                owned = owned_in_id_order([table], only.id if only else 0)
                pairs = ((e.owner, getattr(e, field.name)) for e in reversed(owned))
                names |= {owner.id: name for owner, name in pairs if owner and name}
    return {id: shorten(str(name), _LONGEST_NAME) for id, name in names.items()}
