"""The server of a simulated match."""

from typing import BinaryIO

from tickwire.game.game import Game
from tickwire.replication.migration_snapshot import JoinTerms, MigrationSnapshot
from tickwire.server.endpoint import Endpoint
from tickwire.server.migration.migrating_host import HostMigration
from tickwire.server.placement import SingleRoom
from tickwire.server.room import RoomContext


class SimulatedServer(Endpoint):
    """An endpoint with one room, built as `tw.Server` and `tw.host` build theirs."""

    def __init__(
        self,
        game: Game,
        context: RoomContext,
        secret: bytes,
        password: str | None = None,
        record: BinaryIO | None = None,
        inherited: MigrationSnapshot | None = None,
    ) -> None:
        start = inherited or JoinTerms(has_password=bool(password))
        self.migration = (
            HostMigration(game, context, start, record) if game.host_migration else None
        )
        self.room = self.migration.room if self.migration else context.open_room(game, record)
        super().__init__(type(game), context, SingleRoom(context, self.room), secret, password)
