"""What the writer and the reader of a saved game share. docs/saving.md describes the format."""

import base64
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game.account import Account
from tickwire.game.entity_json import Record
from tickwire.game.json_values import listed, mapping
from tickwire.game.saved_state import SavedPlayer
from tickwire.game.schema.ids import MAX_ID
from tickwire.transport.handshake import KEY_BYTES

FORMAT, VERSION = "tickwire-save", 1
MAX_PLAYER_ID = 1 << 40


class SaveError(ValueError):
    """A saved game cannot be opened. The message says why, and the file is left as it is."""


class SavedSeat(NamedTuple):
    """A player or a bot who was in the game when it was saved."""

    player: SavedPlayer
    account: Account | None
    has_unnamed_brain: bool
    """Whether it is a bot that something other than a method of the game plays."""

    def to_json(self) -> Record:
        player = self.player
        about: Record = {
            "id": player.id,
            "attributes": base64.b64encode(player.attributes).decode(),
        }
        if player.is_joining:
            about["joining"] = True
        if not player.key:
            return about | {"brain": None if self.has_unnamed_brain else player.brain}
        account = self.account and {"id": self.account.id, "name": self.account.name}
        return about | {"key": player.key.hex(), "account": account}

    @classmethod
    def from_json(cls, data: Any) -> "SavedSeat":
        player = SavedPlayer(number(mapping(data, "a player"), "id", 1, MAX_PLAYER_ID))
        player.attributes = base64.b64decode(data["attributes"], validate=True)
        player.is_joining = bool(data.get("joining"))
        if "key" not in data:
            player.brain = text(data["brain"] or "")
            return cls(player, None, data["brain"] is None)
        player.key, account = bytes.fromhex(data["key"]), data["account"]
        if len(player.key) != KEY_BYTES:
            raise Malformed(f"the key of player {player.id} is not {KEY_BYTES} bytes long")
        name = account and account.get("name") and text(account["name"])
        return cls(player, Account(text(account["id"]), name) if account else None, False)


def number(holder: dict[str, Any], key: str, least: int, most: int) -> int:
    if type(value := holder[key]) is not int or not least <= value <= most:
        raise Malformed(f"'{key}' must be an integer from {least} to {most}, not {value!r:.40}")
    return value


def text(data: Any) -> str:
    if not isinstance(data, str):
        raise Malformed(f"{data!r:.40} is not text")
    return data


def records_in(data: Any) -> list[Record]:
    """A list of records, each of which has an id, a type and fields."""
    for record in listed(data):
        id = number(mapping(record, "an entity"), "id", 1, MAX_ID)
        text(record["type"])
        mapping(record.get("fields"), f"the 'fields' of entity {id}")
    return listed(data)
