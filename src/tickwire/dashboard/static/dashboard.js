// Whatever comes from the server goes into the page as text, since players wrote some of it.

import { colourOf, drawTicks, EntityMap } from "./plots.js";

const INTERVAL_MS = 500;
const byId = (id) => document.getElementById(id);
const ms = (seconds, digits = 0) => `${(seconds * 1000).toFixed(digits)} ms`;
const rate = (bytes) => (bytes < 1000 ? `${bytes.toFixed(0)} B/s` : `${(bytes / 1000).toFixed(1)} kB/s`);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let room = "";
let map = new EntityMap();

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

async function ask(method, path, query) {
  const headers = { Authorization: `Bearer ${decodeURIComponent(location.hash.slice(1))}` };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method, headers }).catch(() => {
    throw new Error("The server is not running.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function say(words, isBad = false) {
  Object.assign(byId("status"), { textContent: words, className: isBad ? "bad" : "" });
}

function choose(key) {
  [room, map] = [key, new EntityMap()];
}

function showRooms(rooms) {
  const keys = Object.keys(rooms).sort();
  if (!keys.includes(room) && keys.length) choose(keys[0]);
  byId("rooms").hidden = keys.includes("");
  const create = (key) => make("button", [make("bdi", [key]), make("span")], { onclick: () => choose(key) });
  keep(byId("rooms"), keys, create).forEach((button, at) => {
    const { players, tick } = rooms[keys[at]];
    button.lastChild.textContent = `${counted(players, "player")}, ${ms(tick, 1)}`;
    button.ariaPressed = keys[at] === room;
  });
  const players = counted(sum(Object.values(rooms).map((each) => each.players)), "player");
  say(keys.includes("") ? players : `${players} in ${counted(keys.length, "room")}`);
}

function offerKick(id, name) {
  const [dialog, where] = [byId("kick"), room];
  byId("kick-id").textContent = id;
  byId("kick-name").textContent = name;
  byId("reason").value = dialog.returnValue = "";
  dialog.onclose = () =>
    dialog.returnValue &&
    ask("POST", "kick", { room: where, player: id, reason: byId("reason").value }).catch((error) =>
      alert(`They were not kicked. ${error.message}`),
    );
  dialog.showModal();
}

function showPlayers(players) {
  const create = (id) => {
    const onclick = () => offerKick(id, line.cells[1].textContent);
    const line = row([id, "", "", "", "", "", "", make("button", ["Kick"], { className: "danger", onclick })]);
    return line;
  };
  keep(byId("players"), players.map((player) => player.id), create).forEach((line, at) => {
    const { name, state, address, transport, rtt, loss, sent, violations } = players[at];
    const from = state === "connected" ? `${address}, ${transport}` : state;
    const link = state === "connected" ? [ms(rtt), `${(100 * loss).toFixed(1)}%`, rate(sent)] : ["", "", ""];
    [name, from, ...link, violations || ""].forEach((words, n) => (line.cells[n + 1].textContent = words));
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

async function refresh() {
  const state = await (await ask("GET", "state", { room })).json();
  document.title = byId("game").textContent = state.game;
  showRooms(state.rooms);
  byId("details").hidden = !(state.details && state.shown === room);
  if (!byId("details").hidden) showDetails(state.details);
}

for (;;) {
  if (!document.hidden) await refresh().catch((error) => say(error.message, true));
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
}
