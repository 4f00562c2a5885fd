// Whatever comes from the server goes into the page as text, since players wrote some of it.

import { keepRoom, readFragment } from "./fragment.js";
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

let room = readFragment().room; // Until the operator chooses one, this is whichever the server offers.
let drawn = {}; // the room and the run that the details are of, their map, and when they came
let watchdog;

function make(tag, contents = [], properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...contents);
  return element;
}

const row = (cells, properties) => make("tr", cells.map((cell) => make("td", [cell])), properties);

/** Text that may be cut short, and is then whole in its tooltip. */
const clipped = (text) => make("bdi", [text], { title: text });

function bar(share, className = "") {
  const element = make("div", [], { className: `bar ${className}` });
  element.style.width = `${Math.min(100 * share, 100)}%`;
  return element;
}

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
  byId("gone").hidden = true;
  for (const button of byId("rooms").children) button.ariaPressed = button.dataset.key === room;
}

function showRooms(rooms) {
  const keys = Object.keys(rooms).sort();
  byId("rooms").hidden = keys.includes("");
  const create = (key) => {
    const onclick = () => {
      keepRoom(key);
      choose(key);
    };
    return make("button", [clipped(key), make("span")], { onclick });
  };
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
    [line.cells[1].title, line.cells[2].title] = [name, from];
  });
  byId("count").textContent = players.length;
}

function showBandwidth({ fields, sent, types }) {
  const line = (name, bytes, colour, className = "") => {
    const share = bar(bytes / (sent || 1));
    share.style.background = colour;
    return row([name, share, rate(bytes)], { className });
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

/** Each step has a solid bar for its mean, over a faint one for its worst tick. A full bar is the budget. */
function showTickSteps(steps, budget) {
  const lines = steps.map(({ name, is_game: isGame, mean, worst }) => {
    const bars = make("div", [bar(worst / budget, "worst"), bar(mean / budget, "mean")], { className: "budget" });
    const line = row([name, bars, ms(mean, 2), ms(worst, 1)], { className: isGame ? "" : "engine" });
    line.cells[2].classList.toggle("danger", mean > budget);
    line.cells[3].classList.toggle("danger", worst > budget);
    line.classList.toggle("over", worst > budget);
    return line;
  });
  byId("steps").replaceChildren(...lines);
  byId("steps-panel").hidden = !steps.length;
}

function showViolations(violations) {
  const lines = violations.map(({ ago, player, name, kind, outcome, detail, count }) => {
    const who = name ? [clipped(name), make("span", [`(${player})`])] : [`Player ${player}`];
    const what = `${kind}, ${outcome}${count > 1 ? ` × ${count}` : ""}: ${detail}`;
    return row([`${ago.toFixed(0)} s ago`, make("div", who, { className: "who" }), what]);
  });
  byId("violations").replaceChildren(...lines);
  byId("clean").textContent = violations.length ? "" : "none";
}

function showEntities(map, types, players) {
  const key = types.map((type, index) => {
    const entry = make("span", [`${type.name} ${type.count.toLocaleString("en")}`]);
    entry.style.color = colourOf(index);
    return entry;
  });
  byId("legend").replaceChildren(...key);
  const beyond = map.draw(byId("map"), types, players);
  byId("unplotted").textContent = beyond ? `${beyond} beyond the edge` : "";
}

function showDetails(details) {
  const { players, types, tick_seconds: ticks, tick_rate: tickRate } = details;
  const map = drawn.run === details.run ? drawn.map : new EntityMap();
  if (!drawn.at) revealChosenRoom();
  drawn = { room, run: details.run, map, at: new Date() };
  byId("details").hidden = false;
  showPlayers(players);
  showBandwidth(details);
  showViolations(details.violations);
  showTickSteps(details.tick_steps, 1 / tickRate);
  byId("tick-words").textContent = `${ms(sum(ticks) / (ticks.length || 1), 2)} of ${ms(1 / tickRate, 1)}`;
  drawTicks(byId("ticks"), ticks, 1 / tickRate);
  showEntities(map, types, players);
}

/** A long list of rooms scrolls, and after a reload the chosen one could be out of sight. */
function revealChosenRoom() {
  byId("rooms").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
}

/** The page goes stale unless this is called again in time. */
function expectAnswer() {
  clearTimeout(watchdog);
  watchdog = setTimeout(markStale, STALE_MS, "all", "The server is not answering. This page keeps trying.");
}

/** If that room is not open, this gives the state for the first room, marked with `isGone`. */
async function fetchState(key) {
  try {
    return await (await ask("GET", "state", { room: key })).json();
  } catch (error) {
    if (error.status !== 404 || !key) throw error;
    return { ...(await fetchState("")), isGone: true };
  }
}

async function refresh() {
  const asked = room;
  const state = await fetchState(asked);
  expectAnswer();
  document.title = byId("game").textContent = state.game;
  if (room === asked) {
    if (state.isGone && "" in state.rooms) keepRoom(""); // This server has no rooms to choose from.
    const isAwaited = state.isGone && readFragment().room;
    if (!isAwaited) choose(state.shown in state.rooms ? state.shown : "");
    if (isAwaited && byId("gone-room").textContent !== room) byId("gone-room").textContent = room;
    byId("gone").hidden = !isAwaited;
  }
  showRooms(state.rooms);
  if (state.rooms[room]?.stale) return markStale("details", "This room is not answering. This page keeps trying.");
  markStale();
  if (state.details && state.shown === room) showDetails(state.details);
  else forgetDetails();
}

addEventListener("hashchange", () => choose(readFragment().room));
expectAnswer();
for (;;) {
  if (document.hidden) {
    clearTimeout(watchdog);
    markStale("all", "Waiting for the server, which is not asked while this tab is hidden.");
  } else {
    await refresh().catch((error) => {
      if (error.status === 404) return; // The first room closed while it was being measured.
      clearTimeout(watchdog);
      markStale("all", error.message);
    });
  }
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
}
