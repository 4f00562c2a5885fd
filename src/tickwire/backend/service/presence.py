"""A client's heartbeats, which show that it is still running and confirm its matches."""

from tickwire.backend.match_models import BUSY_INTERVAL, IDLE_INTERVAL, Presence
from tickwire.backend.models import Id
from tickwire.backend.service import absences, liveness, proposals
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.tables import presence

route = Routes("presence")


@route("PUT /presence/{client}", Who.PLAYER)
def renew_presence(call: RouteCall, client: Id) -> Presence:
    """Say that a client is running, and again after `interval`. It makes up its own id."""
    db, me = call.db, call.me.id
    proposals.confirm(db, me, client)
    is_busy = absences.is_waited_on(db, me)
    liveness.renew(db, me, client, liveness.BUSY_LIFE if is_busy else liveness.IDLE_LIFE)
    return Presence(account=me, interval=BUSY_INTERVAL if is_busy else IDLE_INTERVAL)


@route("DELETE /presence/{client}", Who.PLAYER | Who.BANNED)
def end_presence(call: RouteCall, client: Id) -> None:
    """Say that a client is closing. With no other, its account leaves its group and its queue."""
    db, me = call.db, call.me.id
    if is_busy := absences.is_waited_on(db, me):
        db.lock(MATCHMAKING)
    if db.change(presence, {"account": me, "client": client}, expires=db.now) and is_busy:
        absences.release_if_gone(db, me, db.now)
