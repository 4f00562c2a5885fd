"""Display names, which need not be unique but are never another account's login name.

That holds in whichever order the two are chosen: registering a name clears the display names that
equal it. Both take the name's lock, so that they cannot miss each other.
"""

from sqlalchemy import select

from tickwire.backend.service import groups, logins
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.friend_tables import display_names
from tickwire.backend.service.notices import notify
from tickwire.backend.service.people import lock_accounts
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.relations import FRIEND, others
from tickwire.backend.service.tables import accounts


def change(db: Transaction, account: str, text: str) -> None:
    """Set an account's display name, or with "" clear it, and tell its friends and its group."""
    name = logins.clean_name(text, "display_name") if text else None
    if name:
        db.lock("name", folded := logins.folded(name))
        if (owner := db.get(accounts, folded=folded)) and owner.id != account:
            raise Problem(409, "name_taken", "that is the name of another account")
        db.put(display_names, account=account, folded=folded)
    else:
        db.delete(display_names, account=account)
    friends, group = db.values(others(account, FRIEND)), groups.group_of(db, account)
    in_group = [(member.id, group.id) for member in groups.members_of(db, group)] if group else []
    # Taking all the locks at once keeps two friends who do this together from a deadlock.
    lock_accounts(db, [account, *friends, *dict(in_group)])
    db.change(accounts, {"id": account}, display_name=name)
    notify(db, "friend", [(id, account) for id in friends], replacing=True)
    notify(db, "group", in_group)


def reserve(db: Transaction, folded: str, owner: str | None) -> None:
    """Clear the display names that equal a new login name, except that of the name's owner."""
    db.lock("name", folded)
    clashing = (display_names.c.folded == folded) & (display_names.c.account != (owner or ""))
    # These rows are locked first, in case one of their accounts is changing its display name.
    holders = select(display_names.c.account).where(clashing).with_for_update()
    if db.values(holders):
        db.run(accounts.update().where(accounts.c.id.in_(holders)).values(display_name=None))
        db.delete(display_names, clashing)
