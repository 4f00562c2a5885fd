// The crowd workload on Colyseus: node crowd.js [--seconds N] [--float32]
//
// This process is the server. It forks clients.js, measures its own CPU while the crowd moves,
// then stops the crowd and checks what each client holds. It prints one line of JSON.

import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { Room, Server } from "@colyseus/core";
import { Encoder, StateView, schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

const SIDE = 2000, ENTITIES = 1000, CLIENTS = 100, SPEED = 100, RADIUS = 360, RATE = 30;
const STEP = 1 / 32, WARM_UP_SECONDS = 5;
const CELLS = Math.floor(SIDE / RADIUS), CELL = SIDE / CELLS;

const { values: options } = parseArgs({
  options: { seconds: { type: "string", default: "10" }, float32: { type: "boolean" } },
});
const coordinate = () => (options.float32 ? t.float32() : t.quantized({ min: 0, max: SIDE }));
const Mover = schema({ x: coordinate(), y: coordinate() }, "Mover");
const State = schema({ movers: t.map(Mover).view() }, "State");
Encoder.BUFFER_SIZE = 1 << 20;

let room;

class Crowd extends Room {
  state = new State();
  patchRate = null; // patches go out at the end of each tick
  bodies = [];
  watchers = [];
  moving = true;
  ticks = 0;
  bytes = 0;

  onCreate() {
    room = this;
    for (let index = 0; index < ENTITIES; index++) {
      const heading = Math.random() * 2 * Math.PI;
      const [x, y] = [Math.random() * SIDE, Math.random() * SIDE];
      const [vx, vy] = [SPEED * Math.cos(heading), SPEED * Math.sin(heading)];
      this.bodies.push({ index, x, y, vx, vy, mover: new Mover({ x, y }) });
      this.state.movers.set(String(index), this.bodies[index].mover);
    }
    this.setTimestep(() => this.tick(), 1000 / RATE);
  }

  onJoin(client) {
    client.view = new StateView();
    const body = this.bodies[this.watchers.length];
    this.watchers.push({ client, body, seen: [], seenAt: new Int32Array(ENTITIES).fill(-1) });
    const raw = client.raw.bind(client);
    client.raw = (data, ...rest) => {
      this.bytes += data.length;
      raw(data, ...rest);
    };
  }

  tick() {
    this.ticks++;
    const grid = Array.from({ length: CELLS * CELLS }, () => []);
    for (const body of this.bodies) {
      if (this.moving) {
        body.mover.x = body.x = (body.x + body.vx / RATE + SIDE) % SIDE;
        body.mover.y = body.y = (body.y + body.vy / RATE + SIDE) % SIDE;
      }
      grid[Math.floor(body.y / CELL) * CELLS + Math.floor(body.x / CELL)].push(body);
    }
    for (const watcher of this.watchers) this.look(watcher, grid);
    this.broadcastPatch();
  }

  // Touches the view only for those that enter or leave it.
  look(watcher, grid) {
    const { client, body, seenAt } = watcher;
    const column = Math.floor(body.x / CELL), row = Math.floor(body.y / CELL), seen = [];
    for (let y = Math.max(row - 1, 0); y <= Math.min(row + 1, CELLS - 1); y++) {
      for (let x = Math.max(column - 1, 0); x <= Math.min(column + 1, CELLS - 1); x++) {
        for (const other of grid[y * CELLS + x]) {
          if ((other.x - body.x) ** 2 + (other.y - body.y) ** 2 > RADIUS ** 2) continue;
          if (seenAt[other.index] < 0) client.view.add(other.mover);
          seenAt[other.index] = this.ticks;
          seen.push(other);
        }
      }
    }
    for (const other of watcher.seen) {
      if (seenAt[other.index] === this.ticks) continue;
      seenAt[other.index] = -1;
      client.view.remove(other.mover);
    }
    watcher.seen = seen;
  }

  // How many entities are missing, extra, or off by more than half a step.
  wrongIn(views) {
    let wrong = 0;
    for (const { client, seen } of this.watchers) {
      const view = views[client.sessionId];
      const right = seen.filter(({ index, x, y }) => {
        const held = view[index];
        return held && Math.max(Math.abs(held.x - x), Math.abs(held.y - y)) <= STEP / 2;
      });
      wrong += Math.max(seen.length, Object.keys(view).length) - right.length;
    }
    return wrong;
  }
}

const server = new Server({ transport: new WebSocketTransport(), greet: false });
server.define("crowd", Crowd);
await server.listen(0, "127.0.0.1");
const { port } = server.transport.server.address();
const clients = fork(new URL("clients.js", import.meta.url), [port, CLIENTS]);
clients.on("exit", () => process.exit(1));
await once(clients, "message");
await sleep(WARM_UP_SECONDS * 1000);

const before = { ticks: room.ticks, bytes: room.bytes, cpu: process.cpuUsage() };
await sleep(Number(options.seconds) * 1000);
const cpu = process.cpuUsage(before.cpu);
const ticks = room.ticks - before.ticks, bytes = room.bytes - before.bytes;

room.moving = false;
await sleep(1000);
clients.send("report");
const [views] = await once(clients, "message");
const result = {
  ticks,
  cpu_ms_per_tick: (cpu.user + cpu.system) / 1000 / ticks,
  payload_bytes_per_client_tick: bytes / ticks / CLIENTS,
  visible: room.watchers.reduce((sum, { seen }) => sum + seen.length, 0) / CLIENTS,
  entities_wrong: room.wrongIn(views),
};
clients.removeAllListeners("exit").kill();
process.stdout.write(JSON.stringify(result) + "\n", () => process.exit(0));
