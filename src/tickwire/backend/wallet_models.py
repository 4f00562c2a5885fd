"""The models of wallets, their ledger, and atomic writes. Times are Unix seconds."""

import json
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator

from tickwire.backend.models import Id, Key, Label, RecordInfo, RequestModel, ResponseModel, Value

MAX_WALLETS, MAX_CHANGES, MAX_RECORD_WRITES = 256, 32, 128
"""The limits of one write: its wallets, the currencies that it changes in each, and its records."""

Balances = dict[str, int]
"""Amounts, by the name of their currency."""
_Changes = Annotated[dict[Label, Value], Field(max_length=MAX_CHANGES)]
_Text = Annotated[str, StringConstraints(max_length=256, pattern=r"^[^\x00-\x1f\x7f]*$")]


class RecordWrite(RequestModel):
    """A change to one record, as part of an atomic write."""

    account: Id
    key: Key
    """It begins with server/."""
    value: JsonValue = None
    etag: _Text | None = None
    """The ETag that the record must have. With None it must not exist, and * skips the check."""
    public: bool | None = None
    """With None, a new record is private and one that exists stays as it is."""
    delete: bool = False

    @field_validator("value", mode="before")
    @classmethod
    def _copy_as_json(cls, value: Any) -> Any:
        """Accept what `save_for` does, and copy it, so that no later change to it is sent."""
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())

    @model_validator(mode="after")
    def _saves_or_deletes(self) -> Self:
        if self.delete and (self.value is not None or self.etag is None):
            raise ValueError('to delete a record, give its etag or "*", and no value')
        if not self.delete and "value" not in self.model_fields_set:
            raise ValueError("give a value, or delete=True")
        return self


class Write(RequestModel):
    """Changes to wallets and records, which all take effect or none does."""

    id: Key
    """A write with this id takes effect only once, whichever server sends it."""
    wallets: Annotated[dict[Id, _Changes], Field(max_length=MAX_WALLETS)] = {}
    """What to add, by account and then by currency. A negative amount is taken away."""
    records: Annotated[list[RecordWrite], Field(max_length=MAX_RECORD_WRITES)] = []
    reason: _Text = ""
    """Words for the ledger, which the wallet's owner can read."""
    floor: Value = 0
    """The least that a balance may have left after something is taken from it."""

    @model_validator(mode="after")
    def _has_each_record_once(self) -> Self:
        if len({(each.account, each.key) for each in self.records}) < len(self.records):
            raise ValueError("a write can change each record only once")
        return self


class WriteReceipt(ResponseModel):
    """What a write did. A repeat of the write gets the same answer."""

    balances: dict[str, Balances]
    """By account, what the write left of each currency that it named."""
    records: list[RecordInfo | None]
    """In the order of the write's records, with None for each that it deleted."""
    at: float


class LedgerEntry(ResponseModel):
    """One change to one wallet."""

    number: int
    """An account's entries are numbered from 1, with no gaps."""
    id: str
    """The id of the write, or of the match whose reward this is."""
    reason: str
    changes: Balances
    balances: Balances
    """What was left of each currency in `changes`."""
    at: float
