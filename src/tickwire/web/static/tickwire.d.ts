import type { Call, Controls, Effect, Entities, Game, Hello, Player } from "./game.js";

export type { Call, Controls, Effect, Entities, Game, Hello, Player };
export type Entity = Entities["Entity"];

/** Load Python and the game, and join. Resolves once the view is whole. */
export function connect(options?: Options): Promise<Client>;

/** Load Python and the game, and import the module given as `--main`. Resolves to that module. */
export function run(options?: { screen?: Screen }): Promise<any>;

/** Up to 50 of a server's rooms, whose details have the values in `where`. */
export function listRooms(options?: ListOptions): Promise<RoomInfo[]>;

type Detail = string | number | boolean | null;
export type Details = Record<string, Detail | readonly Detail[]>;

export interface ListOptions extends Pick<Options, "address" | "password" | "screen"> {
  where?: Details;
  /** Leave out the rooms that are full or locked. */
  hasRoom?: boolean;
  /** The last room of the page before. */
  after?: RoomInfo;
}

export interface RoomInfo {
  readonly name: string;
  readonly players: number;
  readonly max_players: number;
  readonly locked: boolean;
  readonly has_password: boolean;
  readonly details: Details;
}

/** Creates a room. With no name, the server makes one up. */
export interface NewRoom {
  create: { name?: string; options?: Details; password?: string; hidden?: boolean };
}

/** Joins any room with these details and a free seat, or else creates one. */
export interface AnyRoom {
  any: Details;
  options?: Details;
}

export interface Options {
  /** A value of the game's `hello_class`, which the server gets as `player.hello`. */
  hello?: Hello;
  /** A wss:// or ws:// address. By default `--connect`, or else the site's own. */
  address?: string;
  /** If it is missing or wrong, the screen asks for it. */
  password?: string;
  /** From a backend. It works once, so a tab that has lost its seat cannot join again by itself. */
  ticket?: string;
  /** On a server with rooms. By default the `?room=` of the page's own address. */
  room?: string | NewRoom | AnyRoom | RoomInfo;
  /** If it is missing or wrong, the screen asks for it. */
  roomPassword?: string;
  /** A long secret, by which the server knows a player who comes again. */
  identity?: string;
  screen?: Screen;
}

/** What the player sees when the game is not running. The default covers the page. */
export interface Screen {
  /** `share` is from 0 to 1. */
  progress(share: number, words: string): void;
  /** Give null to stop trying. */
  password(reason: string): Promise<string | null> | string | null;
  error(words: string): void;
  hide(): void;
}

export interface Client {
  /**
   * Call once a frame. A control that is left out has its default. With no controls at all, the
   * held ones are kept. A `tw.delta` takes this frame's amount, such as the sum of `movementX`.
   * Throws `Disconnected` once the connection has ended.
   */
  update(controls?: Controls | null): void;
  /** Your own entities predicted, and the others interpolated. */
  readonly view: View;
  /** Its fields, and its server RPCs as methods. */
  readonly game: Game;
  /** What happened during the last `update`. */
  readonly events: readonly GameEvent[];
  /** Null while a tab that was frozen joins again. */
  readonly player: Player | null;
  readonly connected: boolean;
  readonly reconnecting: boolean;
  readonly error: Disconnected | null;
  /** The name by which others can join its room. */
  readonly room: string;
  readonly stats: Stats;
  /** The type of each control, such as "press" or "bool". */
  readonly controls: Readonly<Record<keyof Controls, string>>;
  /** The `tw.Client` itself, as a PyProxy. */
  readonly python: any;
  /** The last ten seconds of its network, 300 by 144 pixels. Call it on each frame. */
  drawNetGraph(pen: CanvasRenderingContext2D, x?: number, y?: number): void;
  predicts(entity: Entity): boolean;
  close(): void;
}

/** An entity is the same object on every frame. */
export interface View {
  /** A new array in the order of ids, with subclasses. `fields` keeps those with these values. */
  all<T extends keyof Entities = "Entity">(type?: T, fields?: Partial<Entities[T]>): Entities[T][];
  get(id: string): Entity | null;
}

/** The value of a `tw.grid` field. It never changes, so read it from its field on each frame. */
export interface Grid<Cell, At extends readonly number[] = [x: number, y: number]> {
  /** The number of cells in each direction. */
  readonly shape: Readonly<At>;
  readonly width: number;
  readonly height: number;
  /** The size of a cell in the world, if the field gives one. */
  readonly cell: number | null;
  /** It is undefined outside the grid. */
  get(...at: At): Cell | undefined;
  /** The indexes of the cell that holds a point of the world. They may be outside the grid. */
  cellAt(...point: At): At;
}

export type GameEvent =
  | { type: "spawned"; entity: Entity }
  | { type: "despawned"; entity: Entity; hidden: boolean }
  | {
      type: "changed";
      entity: Entity | Player | Game;
      field: string;
      old: unknown;
      new: unknown;
      /** For a grid, the indexes of the cells that have changed, in order. Otherwise it is empty. */
      cells: ReadonlyArray<readonly number[]>;
    }
  | { type: "raised" | "confirmed" | "cancelled"; effect: Effect }
  | ({ type: "called" } & Call);

/** As `tw.types.Stats`. Times are in seconds. */
export interface Stats {
  rtt: number;
  jitter: number;
  loss: number;
  bytes_up: number;
  bytes_down: number;
  corrections: number;
  lead: number;
  interpolation_delay: number;
  frames: number;
  starved_frames: number;
}

export class Disconnected extends Error {
  /** A value of `tw.Cause`, such as "kicked". */
  cause: string;
}

/** Why the promise of an RPC was rejected. */
export class Refused extends Error {}

export interface Manifest {
  name: string;
  main: string | null;
}
