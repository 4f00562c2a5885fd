// The clients of crowd.js, which forks this: node clients.js PORT COUNT

import { Client } from "@colyseus/sdk";

process.on("disconnect", () => process.exit(0));

const [port, count] = process.argv.slice(2).map(Number);
const rooms = [];
while (rooms.length < count) {
  rooms.push(await new Client(`ws://127.0.0.1:${port}`).joinOrCreate("crowd"));
}
process.on("message", () => {
  const views = rooms.map((room) => [room.sessionId, room.state.movers.toJSON()]);
  process.send(Object.fromEntries(views));
});
process.send("joined");
