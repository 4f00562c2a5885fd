"""A target has `seeds()` of sound input, and `feed(data)`, which may raise nothing.

It is made anew after `episode` inputs, or when it is `spent`.
"""

from fuzz import connecting, match, mesh, players, streams, text, values, wire, zones

TARGETS = {
    "server-datagrams": wire.ServerDatagrams,
    "client-datagrams": wire.ClientDatagrams,
    "credentials": wire.Credentials,
    "browser-credentials": streams.BrowserCredentials,
    "http-requests": streams.Requests,
    "http-responses": streams.Responses,
    "adverts": wire.Adverts,
    "join-requests": wire.JoinRequests,
    "room-requests": wire.RoomRequests,
    "room-lists": wire.RoomLists,
    "hellos": players.Hellos,
    "player-attributes": players.Attributes,
    "redirects": wire.Redirects,
    "frames": wire.Frames,
    "acks": match.Acks,
    "inputs": match.Inputs,
    "calls": match.Calls,
    "snapshots": match.Snapshots,
    "messages": match.Messages,
    "values": values.Values,
    "arguments": values.Arguments,
    "replies": values.Replies,
    "patches": values.Patches,
    "snapshot-patches": values.SnapshotPatches,
    "large-values": values.LargeValues,
    "peer-packets": mesh.Packets,
    "peer-messages": mesh.Messages,
    "spectator-feeds": mesh.Feeds,
    "replays": mesh.Replays,
    "frame-patches": mesh.FramePatches,
    "room-datagrams": connecting.RoomDatagrams,
    "room-messages": connecting.RoomMessages,
    "migration-plans": connecting.MigrationPlans,
    "migration-snapshots": connecting.MigrationSnapshots,
    "journals": connecting.Journals,
    "zone-messages": zones.Messages,
    "zone-edits": zones.Edits,
    "bus-parts": zones.BusParts,
    "addresses": text.Addresses,
    "tickets": text.Tickets,
    "key-files": text.KeyFiles,
    "saved-games": text.SavedGames,
    "saved-types": text.SavedTypes,
    "ghost-images": text.GhostImages,
    "put-away-entities": text.PutAwayEntities,
    "traces": text.Traces,
    "recordings": text.Recordings,
}
_WHOLE_EVERY = 1000


class Feeder:
    def __init__(self, name):
        self._make = TARGETS[name]
        self._target, self.episode, self._count = self._make(), [], 0
        self.seeds = self._target.seeds()

    def feed(self, data):
        if self._target.spent or len(self.episode) >= self._target.episode:
            self._target, self.episode = self._make(), []
        self.episode.append(data)
        self._count += 1
        whole = self._count % _WHOLE_EVERY == 0
        self._target.feed_whole(data) if whole else self._target.feed(data)
