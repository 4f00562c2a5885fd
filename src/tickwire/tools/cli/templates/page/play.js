// The page. Arrow keys move, and space dashes. game.py itself runs here too, for prediction.

import { connect } from "./tickwire/tickwire.js";

const client = await connect();
const pen = document.querySelector("canvas").getContext("2d");
const held = new Set();
let dash = false;

onkeydown = (event) => {
  dash ||= event.code === "Space" && !event.repeat;
  held.add(event.code);
};
onkeyup = (event) => held.delete(event.code);
onblur = () => held.clear();

function circle({ x, y }, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

requestAnimationFrame(function frame() {
  const dx = held.has("ArrowRight") - held.has("ArrowLeft");
  const dy = held.has("ArrowDown") - held.has("ArrowUp");
  client.update({ dx, dy, dash });
  dash = false;

  pen.fillStyle = "#181e30";
  pen.fillRect(0, 0, pen.canvas.width, pen.canvas.height);
  for (const coin of client.view.all("Coin")) circle(coin, 8, "gold");
  for (const runner of client.view.all("Runner")) {
    circle(runner, 18, runner.owner === client.player ? "turquoise" : "salmon");
    Object.assign(pen, { fillStyle: "black", font: "16px sans-serif", textAlign: "center" });
    pen.fillText(runner.score, runner.x, runner.y + 6);
  }
  client.drawNetGraph(pen);
  requestAnimationFrame(frame);
});
