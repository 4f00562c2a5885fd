"""One atomic write over several records, wallets and accounts.

The transaction that makes a write also stores its id, which is never forgotten. A write that is
refused stores nothing, so its id can be used again.
"""

import json

from tickwire.backend.models import RecordInfo
from tickwire.backend.service import storage
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.people import existing
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.tokens import digest
from tickwire.backend.service.wallet_tables import writes
from tickwire.backend.service.wallets import Posting
from tickwire.backend.wallet_models import RecordWrite, Write, WriteReceipt

route = Routes("wallets")


@route("POST /writes", Who.SERVER)
def write(call: RouteCall, wanted: Write) -> WriteReceipt:
    """Change wallets and records, all or none. A repeat gets the first answer, and changes nothing.

    It can be refused as "insufficient_funds", "conflict", or "duplicate" if the id has been used
    for a write with other content.
    """
    db = call.db
    posting = Posting(db, "write", wanted.id, wanted.reason)
    content = digest(json.dumps(wanted.model_dump(), sort_keys=True))
    db.lock("write", posting.key)
    if earlier := db.get(writes, write_key=posting.key):
        if earlier.digest != content:
            raise Problem(409, "duplicate", f"{wanted.id!r} is the id of a different write")
        pairs = zip(wanted.records, earlier.records, strict=True)
        saved = [kept and RecordInfo(key=record.key, **kept) for record, kept in pairs]
        return WriteReceipt(balances=posting.balances(), records=saved, at=earlier.at)
    posting.lock([*wanted.wallets, *(record.account for record in wanted.records)])
    for account, changes in wanted.wallets.items():
        posting.change(existing(db, account).id, changes, wanted.floor)
    saved = [_change(call, record) for record in wanted.records]
    # The quota is checked last, so that a deletion makes room wherever in the list it is.
    for account in sorted({record.account for record in wanted.records if not record.delete}):
        storage.check_quota(call, account)
    kept = [record and record.model_dump(exclude={"key"}) for record in saved]
    db.insert(writes, write_key=posting.key, digest=content, records=kept, at=db.now)
    return WriteReceipt(balances=posting.balances(), records=saved, at=db.now)


def _change(call: RouteCall, record: RecordWrite) -> RecordInfo | None:
    if record.delete:
        storage.delete_for(call, record.account, record.key, record.etag)
        return None
    text = json.dumps(record.value, ensure_ascii=False, separators=(",", ":"))
    return storage.put(call, record.account, record.key, text, record.public, record.etag)
