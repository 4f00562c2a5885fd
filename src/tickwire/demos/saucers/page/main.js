// Saucers in a browser. The rules and the prediction are the Python game's; this only shows them.

import { Painter } from "./art.js";
import { Hud } from "./hud.js";
import { Pilot } from "./input.js";
import { connect } from "./tickwire/tickwire.js";

export const client = await connect();
const canvas = document.querySelector("canvas");
const painter = new Painter(canvas);
const pilot = new Pilot(canvas);
const hud = new Hud(client);
let last = performance.now();

requestAnimationFrame(function frame(now) {
  const mine = () => client.view.all("Ship").find((ship) => ship.owner === client.player);
  client.update(pilot.controls(mine()));
  for (const event of client.events) {
    if (event.type === "raised") painter.explode(event.effect.args);
    if (event.type === "called") hud.hear(event.args);
  }
  painter.draw(client.view, client.player, Math.min(Math.max(now - last, 0) / 1000, 0.1));
  hud.show(mine());
  last = now;
  requestAnimationFrame(frame);
});
