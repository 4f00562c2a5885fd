"""Keeps each guest's will up to date, and notes what each has acknowledged."""

import hmac
from typing import Any

from tickwire.replication.migration_plan import COUNCIL, SECRET_BYTES, MigrationPlan, OtherGuest
from tickwire.server.session import Session
from tickwire.transport.channels import Backlog, Delivery, Message
from tickwire.transport.closing import Cause


class PlanSender:
    def __init__(self, pepper: bytes) -> None:
        self._pepper, self._serial = pepper, 0
        self._wills: dict[Session, tuple[MigrationPlan, Message | None]] = {}
        self._known_floors: dict[Session, int] = {}

    def known_floors(self) -> dict[int, int]:
        """By player id, the floor in the last will that each guest is known to have read."""
        for session, (will, message) in self._wills.items():
            if message and message.delivered:
                self._known_floors[session] = will.floor
        return {session.player.id: floor for session, floor in self._known_floors.items()}

    def update(
        self, common: MigrationPlan, addresses: dict[Session, Any], followers: list[Session]
    ) -> None:
        """Send each guest in `addresses` its own form of the `common` will, if that has changed."""
        self._wills = {s: sent for s, sent in self._wills.items() if s in addresses}
        self._known_floors = {s: at for s, at in self._known_floors.items() if s in addresses}
        backup_hosts = [each for each in followers if each.player.id in common.backup_hosts]
        # These know each other even while one is out of the council, so that it can follow late.
        seniors = followers[:COUNCIL]
        seniors += [each for each in followers[COUNCIL:] if each.player.id in common.council]
        for session in addresses:
            will = MigrationPlan(common.host, 0, (), ())
            if session in followers:
                known = (
                    followers
                    if session in backup_hosts
                    else seniors
                    if session in seniors
                    else backup_hosts
                )
                others = [each for each in known if each is not session]
                fellows = tuple(self._fellow(each, addresses[each], session) for each in others)
                will = common._replace(me=session.player.id, fellows=fellows)
            if session not in self._wills or will != self._wills[session][0]:
                self._send(session, will)

    def _send(self, session: Session, will: MigrationPlan) -> None:
        """Unordered, so that a will which has been acknowledged has also been read."""
        self._serial += 1
        data = will._replace(serial=self._serial).encode()
        try:
            self._wills[session] = will, session.connection.send(data, Delivery.UNORDERED)
        except Backlog as error:
            session.connection.abort(Cause.BACKLOG, f"the client cannot keep up: {error}")

    def _fellow(self, session: Session, address: Any, told: Session) -> OtherGuest:
        pair = repr(sorted((each.player.id, each.connection.id) for each in (session, told)))
        secret = hmac.digest(self._pepper, pair.encode(), "sha256")[:SECRET_BYTES]
        return OtherGuest(session.player.id, session.player.key or b"", address[:2], secret)
