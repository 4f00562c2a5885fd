"""Keeps each guest's plan up to date, and notes what each has acknowledged."""

import hmac
from typing import Any

from tickwire.replication.migration_plan import MAX_VOTERS, SECRET_BYTES, MigrationPlan, OtherGuest
from tickwire.server.session import Session
from tickwire.transport.channels import Backlog, Delivery, Message


class PlanSender:
    """Sends each guest its own form of the migration plan, whenever that changes."""

    def __init__(self, secret: bytes) -> None:
        self._secret, self._serial = secret, 0
        self._plans: dict[Session, tuple[MigrationPlan, Message | None]] = {}
        self._known_floors: dict[Session, int] = {}

    def known_floors(self) -> dict[int, int]:
        """By player id, the floor in the last plan that each guest is known to have read."""
        for session, (plan, message) in self._plans.items():
            if message and message.delivered:
                self._known_floors[session] = plan.floor
        return {session.player.id: floor for session, floor in self._known_floors.items()}

    def update(
        self, common: MigrationPlan, addresses: dict[Session, Any], followers: list[Session]
    ) -> None:
        """Send each guest in `addresses` its own form of the `common` plan, if that has changed."""
        self._plans = {s: sent for s, sent in self._plans.items() if s in addresses}
        self._known_floors = {s: at for s, at in self._known_floors.items() if s in addresses}
        backups = [each for each in followers if each.player.id in common.backup_hosts]
        # These know each other even while one has no vote, so that it can follow late.
        earliest = followers[:MAX_VOTERS]
        earliest += [each for each in followers[MAX_VOTERS:] if each.player.id in common.voters]
        for session in addresses:
            plan = MigrationPlan(common.host, 0, (), ())
            if session in followers:
                known = earliest if session in earliest else backups
                known = followers if session in backups else known
                others = [each for each in known if each is not session]
                guests = tuple(self._describe(each, addresses[each], session) for each in others)
                plan = common._replace(me=session.player.id, guests=guests)
            if session not in self._plans or plan != self._plans[session][0]:
                self._send(session, plan)

    def _send(self, session: Session, plan: MigrationPlan) -> None:
        """Unordered, so that a plan which has been acknowledged has also been read."""
        self._serial += 1
        data = plan._replace(serial=self._serial).encode()
        try:
            self._plans[session] = plan, session.connection.send(data, Delivery.UNORDERED)
        except Backlog as error:
            session.outbox.fell_behind(str(error))

    def _describe(self, session: Session, address: Any, told: Session) -> OtherGuest:
        pair = repr(sorted((each.player.id, each.connection.id) for each in (session, told)))
        secret = hmac.digest(self._secret, pair.encode(), "sha256")[:SECRET_BYTES]
        return OtherGuest(session.player.id, session.player.key or b"", address[:2], secret)
