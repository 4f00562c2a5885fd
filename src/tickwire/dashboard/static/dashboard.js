// Whatever comes from the server goes into the page as text, since players wrote some of it.

import { offerKick } from "./kick.js";
import { colourOf, drawTicks, EntityMap } from "./plots.js";
import { ask } from "./requests.js";

const INTERVAL_MS = 500;
const STALE_MS = 3000;
const byId = (id) => document.getElementById(id);
const ms = (seconds, digits = 0) => `${(seconds * 1000).toFixed(digits)} ms`;
const rate = (bytes) => (bytes < 1000 ? `${bytes.toFixed(0)} B/s` : `${(bytes / 1000).toFixed(1)} kB/s`);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let room = "";
let drawn = {}; // the room and the run that the details are of, their map, and when they came
let watchdog;

function make(tag, contents = [], properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...contents);
  return element;
}

const row = (cells, properties) => make("tr", cells.map((cell) => make("td", [cell])), properties);

/** An element stays for as long as its key does, so that a click is not lost to a refresh. */
function keep(parent, keys, create) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  if (JSON.stringify([...old.keys()]) !== JSON.stringify(keys)) {
    parent.replaceChildren(...keys.map((key) => old.get(key) ?? create(key)));
    keys.forEach((key, at) => (parent.children[at].dataset.key = key));
  }
  return [...parent.children];
}

/** Greys out a part of the page, which then takes no clicks, and says why. With no part, all is live. */
function markStale(part, why) {
  byId("details").inert = Boolean(part);
  byId("rooms").inert = part === "all";
  byId("status").hidden = part === "all";
  const since = drawn.at ? ` The figures below are from ${drawn.at.toLocaleTimeString()}.` : "";
  const words = part ? `Stale. ${why}${since}` : "";
  if (byId("stale").textContent !== words) byId("stale").textContent = words;
}

function forgetDetails() {
  drawn = {};
  byId("details").hidden = true;
}

function choose(key) {
  if (key === room) return;
  room = key;
  forgetDetails();
  for (const button of byId("rooms").children) button.ariaPressed = button.dataset.key === room;
}

function showRooms(rooms) {
  const keys = Object.keys(rooms).sort();
  byId("rooms").hidden = keys.includes("");
  const create = (key) => make("button", [make("bdi", [key]), make("span")], { onclick: () => choose(key) });
  keep(byId("rooms"), keys, create).forEach((button, at) => {
    const { stale, players, tick } = rooms[keys[at]];
    button.lastChild.textContent = stale ? "not answering" : `${counted(players, "player")}, ${ms(tick, 1)}`;
    button.lastChild.className = stale ? "danger" : "";
    button.ariaPressed = keys[at] === room;
  });
  const live = Object.values(rooms).filter((each) => !each.stale);
  const players = counted(sum(live.map((each) => each.players)), "player");
  const others = live.length < keys.length ? `, and ${keys.length - live.length} not answering` : "";
  const places = counted(live.length, keys[0]?.startsWith("zone ") ? "zone" : "room");
  byId("status").textContent = keys.includes("") ? players : `${players} in ${places}${others}`;
}

/** A row belongs to one handle, which names one player in one run of one room. */
function showPlayers(players) {
  const create = (handle) => {
    const onclick = () =>
      offerKick({ room: drawn.room, handle, id: line.cells[0].textContent, name: line.cells[1].textContent });
    const line = row(["", "", "", "", "", "", "", make("button", ["Kick"], { className: "danger", onclick })]);
    return line;
  };
  keep(byId("players"), players.map((player) => player.handle), create).forEach((line, at) => {
    const { id, name, state, address, transport, rtt, loss, sent, violations } = players[at];
    const from = state === "connected" ? `${address}, ${transport}` : state;
    const link = state === "connected" ? [ms(rtt), `${(100 * loss).toFixed(1)}%`, rate(sent)] : ["", "", ""];
    [id, name, from, ...link, violations || ""].forEach((words, n) => (line.cells[n].textContent = words));
  });
  byId("count").textContent = players.length;
}

function showBandwidth({ fields, sent, types }) {
  const line = (name, bytes, colour, className = "") => {
    const bar = make("div", [], { className: "bar" });
    Object.assign(bar.style, { width: `${Math.min((100 * bytes) / (sent || 1), 100)}%`, background: colour });
    return row([name, bar, rate(bytes)], { className });
  };
  const groups = [...Map.groupBy(fields, ([type]) => type)].map(([type, own]) => {
    const colour = colourOf(types.findIndex((each) => each.name === type));
    const total = sum(own.map((each) => each[2]));
    const parts = own.filter((each) => each[2] >= 0.5).sort((a, b) => b[2] - a[2]);
    const lines = parts.map(([, field, bytes]) => line(field, bytes, colour, "field"));
    return { total, lines: [line(type, total, colour), ...lines] };
  });
  const rest = Math.max(sent - sum(groups.map((each) => each.total)), 0);
  const sorted = groups.sort((a, b) => b.total - a.total).flatMap((each) => each.lines);
  byId("fields").replaceChildren(line("Headers, ids and calls", rest, "#5d6685"), ...sorted);
  byId("sent").textContent = rate(sent);
}

function showDetails(details) {
  const { players, types, violations, tick_seconds: ticks, tick_rate: tickRate } = details;
  const map = drawn.run === details.run ? drawn.map : new EntityMap();
  drawn = { room, run: details.run, map, at: new Date() };
  byId("details").hidden = false;
  showPlayers(players);
  showBandwidth(details);
  const lines = violations.map(({ ago, player, kind, outcome, detail, count }) =>
    row([`${ago.toFixed(0)} s ago`, `Player ${player}`, `${kind}, ${outcome}${count > 1 ? ` × ${count}` : ""}: ${detail}`]),
  );
  byId("violations").replaceChildren(...lines);
  byId("clean").textContent = violations.length ? "" : "none";
  const key = types.map((type, index) => {
    const entry = make("span", [`${type.name} ${type.count.toLocaleString("en")}`]);
    entry.style.color = colourOf(index);
    return entry;
  });
  byId("legend").replaceChildren(...key);
  byId("tick-words").textContent = `${ms(sum(ticks) / (ticks.length || 1), 2)} of ${ms(1 / tickRate, 1)}`;
  drawTicks(byId("ticks"), ticks, 1 / tickRate);
  map.draw(byId("map"), types, players);
}

/** The page goes stale unless this is called again in time. */
function expectAnswer() {
  clearTimeout(watchdog);
  watchdog = setTimeout(markStale, STALE_MS, "all", "The server is not answering. This page keeps trying.");
}

async function refresh() {
  const asked = room;
  const state = await (await ask("GET", "state", { room })).json();
  expectAnswer();
  document.title = byId("game").textContent = state.game;
  if (room === asked) choose(state.shown in state.rooms ? state.shown : "");
  showRooms(state.rooms);
  if (state.rooms[room]?.stale) return markStale("details", "This room is not answering. This page keeps trying.");
  markStale();
  if (state.details && state.shown === room) showDetails(state.details);
  else forgetDetails();
}

expectAnswer();
for (;;) {
  if (document.hidden) {
    clearTimeout(watchdog);
    markStale("all", "Waiting for the server, which is not asked while this tab is hidden.");
  } else {
    const asked = room;
    await refresh().catch((error) => {
      if (error.status === 404) return room === asked && choose(""); // The room has closed.
      clearTimeout(watchdog);
      markStale("all", error.message);
    });
  }
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
}
