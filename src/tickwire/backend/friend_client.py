"""The part of a player's client that deals with friends, invitations and chat."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeVar

from tickwire.backend.common_calls import segment
from tickwire.backend.friend_models import Friend, Invitation, Message
from tickwire.backend.match_client import Matchmaking
from tickwire.backend.match_models import Admission, PlayerGroup
from tickwire.backend.models import ID_PATTERN, Person
from tickwire.backend.request_thread import Call
from tickwire.game.game import Game

T = TypeVar("T")


class FriendCalls(Matchmaking):
    """The calls of `Backend` for friends. Each takes a player as a `Person`, an id or a name."""

    def _with_id(self, who: Person | str, work: Callable[[str], Awaitable[T]]) -> Call[T]:
        """Submit `work`, which is given the id of `who`.

        Text in the form of an id is never taken for a name, since anyone could register that name.
        """
        if not isinstance(who, Person | str):
            raise TypeError(f"a player is given as a Person, an id or a name, not as {who!r}")
        text = who if isinstance(who, str) else who.id

        async def run() -> T:
            if re.fullmatch(ID_PATTERN, text):
                return await work(text)
            return await work((await self._fetch(Person, "GET /accounts", name=text)).id)

        return self._submit(run)

    def friends(self) -> Call[list[Friend]]:
        """Your friends, then the requests that you have received and sent, then your blocks."""
        return self._ask(list[Friend], "GET /friends")

    def add_friend(self, who: Person | str) -> Call[Friend]:
        """Send a request, or accept theirs."""
        return self._with_id(who, lambda id: self._fetch(Friend, f"PUT /friends/{id}"))

    def remove_friend(self, who: Person | str) -> Call[None]:
        """End a friendship, decline their request, or withdraw yours."""
        return self._with_id(who, lambda id: self._fetch(None, f"DELETE /friends/{id}"))

    def block(self, who: Person | str) -> Call[None]:
        """End any friendship, and get nothing more from them. They are not told."""
        return self._with_id(who, lambda id: self._fetch(None, f"PUT /blocks/{id}"))

    def unblock(self, who: Person | str) -> Call[None]:
        return self._with_id(who, lambda id: self._fetch(None, f"DELETE /blocks/{id}"))

    # Invitations

    def invite(
        self, friend: Person | str, to: Literal["group", "room"] | None = None
    ) -> Call[Invitation]:
        """Invite a friend to your party or lobby, or to the room in which you are playing.

        By default it is to your group, or to your room if you are in no group.
        """
        if to not in (None, "group", "room"):
            raise ValueError(f'an invitation is to your "group" or your "room", not to {to!r}')
        body: dict[str, str] = {"to": to} if to else {}
        return self._with_id(
            friend, lambda id: self._fetch(Invitation, "POST /invitations", body | {"account": id})
        )

    def invitations(self) -> Call[list[Invitation]]:
        """The invitations that you can accept, the latest first."""
        return self._ask(list[Invitation], "GET /invitations")

    def accept_invitation(
        self, invitation: Invitation | str, *, game: type[Game] | None = None
    ) -> Call[PlayerGroup | Admission]:
        """Join the group, or for a room get the `Admission` with which to connect."""
        line, version = f"POST {_path(invitation)}/accept", self._version(game)
        kind: Any = PlayerGroup | Admission

        async def work() -> PlayerGroup | Admission:
            joined: PlayerGroup | Admission = await self._fetch(kind, line, version=version)
            self._presence.renew_soon()
            return joined

        return self._submit(work)

    def decline_invitation(self, invitation: Invitation | str) -> Call[None]:
        return self._ask(None, f"DELETE {_path(invitation)}")

    # Chat

    def send_message(self, to: Person | PlayerGroup | str, text: str) -> Call[Message]:
        """Send one line of text to a friend, or to the party or lobby that you are in."""
        if not isinstance(text, str):
            raise TypeError(f"a message is a str, not {text!r}")
        return self._in_chat(to, lambda path: self._fetch(Message, f"POST {path}", {"text": text}))

    def messages(
        self,
        chat: Person | PlayerGroup | str,
        count: int | None = None,
        *,
        after: Message | int | None = None,
        before: Message | int | None = None,
    ) -> Call[list[Message]]:
        """A conversation's messages, the oldest first. Each of `after` and `before` is one of them.

        With `count`, they are the first so many `after` that message, or else the last so many.
        """
        page: dict[str, Any] = {"count": count}
        page |= {"after": _message_id(after), "before": _message_id(before)}
        return self._in_chat(chat, lambda path: self._fetch(list[Message], f"GET {path}", **page))

    def _in_chat(
        self, chat: Person | PlayerGroup | str, work: Callable[[str], Awaitable[T]]
    ) -> Call[T]:
        """Submit `work`, which is given the path of a conversation's messages."""
        who = chat.id if isinstance(chat, PlayerGroup) else chat
        return self._with_id(who, lambda id: work(f"/chats/{id}/messages"))


def _path(invitation: Invitation | str) -> str:
    id = invitation.id if isinstance(invitation, Invitation) else invitation
    return f"/invitations/{segment(id)}"


def _message_id(edge: Message | int | None) -> int | None:
    if not isinstance(edge, Message | int | None):
        raise TypeError(f"a page begins at a message or at its id, not at {edge!r}")
    return edge.id if isinstance(edge, Message) else edge
