// The page of a game that has none: a map of whatever has a position, with the arrow keys.

import { connect } from "./tickwire.js";

const AXES = {
  dx: [["ArrowLeft", "KeyA"], ["ArrowRight", "KeyD"]],
  dy: [["ArrowUp", "KeyW"], ["ArrowDown", "KeyS"]],
};

// A game that needs a hello is given one in the page's address, as ?hello= and its JSON.
const hello = new URLSearchParams(location.search).get("hello");
const client = await connect(hello === null ? {} : { hello: JSON.parse(hello) });
const pen = document.getElementById("screen").getContext("2d");
const isNumber = (name) => /^(float|int)/.test(client.controls[name] ?? "");
const axes = Object.keys(AXES).filter(isNumber);
const button = Object.keys(client.controls).find((name) => /^(press|bool)$/.test(client.controls[name]));
const bounds = { left: -5, right: 5, top: -5, bottom: 5 };
const held = new Set();
let pressed = false;

onkeydown = (event) => {
  pressed ||= event.code === "Space" && !event.repeat;
  held.add(event.code);
};
onkeyup = (event) => held.delete(event.code);
onblur = () => held.clear();

function controls() {
  const down = (keys) => Number(keys.some((key) => held.has(key)));
  const given = Object.fromEntries(axes.map((name) => [name, down(AXES[name][1]) - down(AXES[name][0])]));
  if (button) given[button] = pressed || (client.controls[button] === "bool" && held.has("Space"));
  pressed = false;
  return given;
}

/** An entity's [x, y], or nothing if it has no position. */
function placeOf(entity) {
  const holders = [entity.pos, entity.position, entity.rect].filter(Boolean);
  const places = holders.flatMap((it) => [[it.x, it.y], [it.centerx, it.centery], [it[0], it[1]]]);
  return [[entity.x, entity.y ?? 0], ...places].find((place) => place.every(Number.isFinite));
}

function draw() {
  const { width, height } = pen.canvas;
  const placed = client.view.all().map((entity) => [entity, placeOf(entity)]).filter(([, place]) => place);
  for (const [, [x, y]] of placed) {
    bounds.left = Math.min(bounds.left, x);
    bounds.right = Math.max(bounds.right, x);
    bounds.top = Math.min(bounds.top, y);
    bounds.bottom = Math.max(bounds.bottom, y);
  }
  const { left, right, top, bottom } = bounds;
  const scale = 0.8 * Math.min(width / (right - left), height / (bottom - top));
  pen.clearRect(0, 0, width, height);
  pen.font = "14px system-ui, sans-serif";
  for (const [entity, place] of placed) {
    const x = width / 2 + (place[0] - (left + right) / 2) * scale;
    const y = height / 2 + (place[1] - (top + bottom) / 2) * scale;
    pen.fillStyle = entity.owner ? `hsl(${entity.owner.id * 137 + 150} 100% 75%)` : "#96a0b9";
    pen.beginPath();
    pen.arc(x, y, 6, 0, 2 * Math.PI);
    pen.fill();
    pen.fillText(entity.$type + (entity.owner === client.player ? " (you)" : ""), x + 11, y + 5);
  }
  const keys = [axes.length && `arrows: ${axes.join(", ")}`, button && `space: ${button}`];
  const status = [`players: ${client.game.players.length}`, `RTT ${Math.round(client.stats.rtt * 1000)} ms`];
  pen.fillStyle = "#96a0b9";
  pen.fillText([...status, ...keys.filter(Boolean)].join("     "), 16, 26);
  pen.fillText("This game has no page of its own yet: see --page and --main.", 16, height - 18);
}

requestAnimationFrame(function frame() {
  client.update(controls());
  draw();
  requestAnimationFrame(frame);
});
