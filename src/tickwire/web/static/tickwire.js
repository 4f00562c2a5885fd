// A page's handle on the Python client. The types, and what each name means, are in tickwire.d.ts.

import { manifest } from "./game.js";
import { Grid } from "./grid.js";
import { load } from "./loader.js";
import { DefaultScreen } from "./screen.js";
import { build } from "./values.js";

const PLAYER = "$player";
const POLL_MS = 10;
const MISTAKES = ["TypeError", "ValueError", "UsageError"];

// Under `tickwire dev`, the page starts afresh whenever its server has.
let hasLostServer = false;
if (new URLSearchParams(globalThis.location?.search).has("dev")) {
  setInterval(() => {
    const onFailure = () => (hasLostServer = true);
    fetch(location, { cache: "no-store" }).then(() => hasLostServer && location.reload(), onFailure);
  }, 300);
}

export class Disconnected extends Error {
  name = "Disconnected";

  constructor(cause, reason) {
    super(reason, { cause });
  }
}

export class Refused extends Error {
  name = "Refused";
}

export function connect({ screen = new DefaultScreen(), password = "", ...options } = {}) {
  return shown(screen, async () => {
    const { bridge } = await load(screen);
    for (;;) {
      screen.progress(1, "Connecting");
      try {
        return await Client.join(bridge, screen, { ...options, password });
      } catch (error) {
        const typed = error.cause === "password" && (await screen.password(error.message));
        if (typeof typed !== "string") throw error;
        if (error.message.includes("this room")) options.roomPassword = typed;
        else password = typed;
      }
    }
  });
}

export function listRooms({ screen = new DefaultScreen(), ...options } = {}) {
  const { address = "", password = "", where = {}, hasRoom = false, after = null } = options;
  return shown(screen, async () => {
    const { bridge } = await load(screen);
    const asked = JSON.stringify([address, password, where, hasRoom, after]);
    const poll = briefly(() => bridge.start_listing(manifest.target, asked));
    let answer;
    while (!(answer = poll())) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    poll.destroy();
    const { rooms, error } = JSON.parse(answer);
    if (error) throw new Disconnected(...error);
    return rooms;
  });
}

export function run({ screen = new DefaultScreen() } = {}) {
  return shown(screen, async () => {
    const { pyodide } = await load(screen);
    return manifest.main ? pyodide.pyimport(manifest.main) : undefined;
  });
}

async function shown(screen, work) {
  try {
    const result = await work();
    screen.hide();
    return result;
  } catch (error) {
    screen.error(error.message);
    throw error;
  }
}

/** A caller's mistake needs no traceback through Tickwire. */
function briefly(work) {
  try {
    return work();
  } catch (error) {
    if (!MISTAKES.includes(error.type)) throw error;
    const words = error.message.slice(error.message.lastIndexOf(`${error.type}: `));
    throw new TypeError(words.slice(error.type.length + 2).trim(), { cause: error });
  }
}

/** A tuple arrives as an array, so arrays are compared by their items. */
function isSame(a, b) {
  if (!Array.isArray(a) || !Array.isArray(b)) return a === b;
  return a.length === b.length && a.every((item, at) => isSame(item, b[at]));
}

class View {
  #families;
  #types;
  #entities = [];
  #byId = new Map();
  #lists = new Map();

  constructor(families, types) {
    this.#families = families;
    this.#types = types;
  }

  all(type = "Entity", fields = {}) {
    if (!this.#families.has(type)) throw new TypeError(`${manifest.name} has no entity type ${type}`);
    if (!this.#lists.has(type)) {
      const family = this.#families.get(type);
      this.#lists.set(type, this.#entities.filter((entity) => family.has(entity.$type)));
    }
    const wanted = Object.entries(fields);
    for (const [name] of wanted) {
      const isKnown = [...this.#families.get(type)].some((each) => this.#types.get(each).fields.includes(name));
      if (!isKnown) throw new TypeError(`${type} has no field named ${name}`);
    }
    return this.#lists.get(type).filter((entity) => wanted.every(([name, value]) => isSame(entity[name], value)));
  }

  get(id) {
    return this.#byId.get(String(id)) ?? null;
  }

  static fill(view, entities) {
    view.#entities = entities;
    view.#byId = new Map(entities.map((entity) => [entity.id, entity]));
    view.#lists.clear();
  }
}

class Client {
  events = [];
  #bridge;
  #screen;
  #hasTold = false;
  #types = new Map();
  /** The values of each thing's fields, where the page cannot overwrite them. */
  #values = new WeakMap();
  /** For each thing that has changed since the last `update`, its values then. */
  #earlier = new WeakMap();

  static async join(module, screen, options) {
    const client = new Client(module, screen, options);
    while (!client.connected) {
      client.#bridge.idle();
      if (client.error) throw client.error;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    return client;
  }

  constructor(module, screen, options) {
    const { hello, address = "", password, ticket = "", identity = "", room = "", roomPassword } = options;
    const joining = JSON.stringify([address, password, ticket, identity, room, roomPassword]);
    const make = (type, id) => this.#make(type, id);
    const take = (frame) => this.#take(frame);
    this.#bridge = briefly(() => module.JsBridge(manifest.target, make, build, take, hello, joining));
    this.#screen = screen;
    this.python = this.#bridge.client;
    const [types, controls] = this.#bridge.describe();
    const families = new Map([["Entity", new Set()]]);
    for (const [type, fields, rpcs, bases] of types) {
      const make = type === PLAYER ? class Player {} : { [type]: class {} }[type];
      const client = this;
      for (const name of rpcs) {
        make.prototype[name] = function (...args) {
          return client.#call(bases.length ? this.id : "0", name, args);
        };
      }
      this.#types.set(type, { make, fields });
      for (const base of bases) families.set(base, (families.get(base) ?? new Set()).add(type));
    }
    this.controls = controls;
    this.view = new View(families, this.#types);
  }

  update(controls) {
    if (typeof (controls ?? {}) !== "object") throw new TypeError("controls are an object");
    this.#take(briefly(() => this.#bridge.update(controls ? { ...controls } : undefined)));
    if (!this.error) return;
    if (!this.#hasTold) this.#screen.error(this.error.message);
    this.#hasTold = true;
    hasLostServer ||= this.error.cause === "timeout";
    throw this.error;
  }

  get room() {
    return this.python.room;
  }

  get stats() {
    return this.#bridge.stats();
  }

  drawNetGraph(pen, x = 10, y = 10) {
    this.#bridge.draw_net_graph(pen, x, y);
  }

  predicts(entity) {
    return this.#bridge.predicts(entity.id);
  }

  close() {
    this.#hasTold = true;
    this.python.close();
    this.#bridge.idle();
  }

  #make(type, id) {
    return Object.assign(new (this.#types.get(type).make)(), { $type: type, id });
  }

  #take([[connected, reconnecting, player, game, error], rows, entities, events, answers]) {
    for (const row of rows) {
      const thing = row.at(-1);
      const old = this.#values.get(thing);
      const values = this.#types.get(thing.$type).fields.map((name, at) => (thing[name] = build(row[at], old?.[at])));
      this.#values.set(thing, values);
      if (!this.#earlier.has(thing)) this.#earlier.set(thing, old ?? values);
    }
    if (events) {
      for (const event of events) if (event.type === "changed") this.#complete(event);
      this.#earlier = new WeakMap();
    }
    if (entities) View.fill(this.view, entities);
    Object.assign(this, { connected, reconnecting, player, game, events: events ?? this.events });
    this.error ??= error ? new Disconnected(...error) : null;
    for (const [settle, confirmed, result, why] of answers) settle(confirmed, build(result), why);
  }

  /** Python leaves out the values of a collection or a structure, since the page has them already. */
  #complete(event) {
    if (!("new" in event)) {
      const at = this.#types.get(event.entity.$type).fields.indexOf(event.field);
      const values = this.#values.get(event.entity);
      [event.old, event.new] = [(this.#earlier.get(event.entity) ?? values)[at], values[at]];
    }
    let cells = event.new instanceof Grid ? undefined : [];
    const get = () => (cells ??= Grid.changedCells(event.old, event.new));
    Object.defineProperty(event, "cells", { get, enumerable: true });
  }

  #call(id, name, args) {
    let settle;
    const answer = new Promise((resolve, reject) => {
      settle = (confirmed, result, why) => (confirmed ? resolve(result) : reject(new Refused(why)));
    });
    answer.catch(() => {}); // as in Python, a caller need not ask what became of it
    while (args.length && args.at(-1) === undefined) args.pop();
    briefly(() => this.#bridge.call(id, name, args, settle));
    if (this.error) this.#bridge.idle();
    return answer;
  }
}
