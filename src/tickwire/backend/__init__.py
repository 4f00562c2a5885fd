"""A backend of one's own. What is exported here needs only the `backend-client` extra."""

from tickwire.backend.agent import Agent, Online
from tickwire.backend.content.updates import Content, UpdateError
from tickwire.backend.match_models import Admission, Match, Queue
from tickwire.backend.models import Board
from tickwire.backend.player_client import Backend
from tickwire.backend.request_thread import BackendError, Call
from tickwire.backend.result_models import Receipt
from tickwire.backend.rules import Rules
from tickwire.backend.server_client import ServerBackend
from tickwire.backend.wallet_models import RecordWrite

__all__ = [
    "Admission",
    "Agent",
    "Backend",
    "BackendError",
    "Board",
    "Call",
    "Content",
    "Match",
    "Online",
    "Queue",
    "Receipt",
    "RecordWrite",
    "Rules",
    "ServerBackend",
    "UpdateError",
]
