// The dashboard's two canvases.

import { MapBounds } from "./map_bounds.js";

const EDGE = 8; // pixels at each side of the map that are kept for the marks of outliers
const FAINT = "#96a0b9";
const LINE = "#272d45";

export const colourOf = (index) => `hsl(${200 + index * 137} 85% 72%)`;

const brief = (number) => String(Number(number.toPrecision(6)));

const GRAPHEMES = new Intl.Segmenter();

function shorten(label) {
  const excess = [...GRAPHEMES.segment(label)][20];
  return excess ? `${label.slice(0, excess.index)}...` : label;
}

function clear(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return { pen, width, height };
}

export function drawTicks(canvas, seconds, budget) {
  const { pen, width, height } = clear(canvas);
  const top = Math.max(1.15 * Math.max(...seconds), budget / 8);
  const step = width / 240;
  seconds.forEach((took, at) => {
    const tall = Math.max((took / top) * (height - 16), 1);
    pen.fillStyle = took > budget ? "#ff8282" : "#6ec8ff";
    pen.fillRect(width - (seconds.length - at) * step, height - tall, Math.max(step - 0.5, 1), tall);
  });
  pen.fillStyle = LINE;
  pen.fillRect(0, 16, width, 1);
  pen.fillStyle = FAINT;
  pen.fillText(`${(top * 1000).toFixed(1)} ms`, 0, 11);
}

/** Plots a room's entities. An outlier is a ring at the edge, on the side where it lies. */
export class EntityMap {
  #bounds = new MapBounds();

  /** Returns how many dots are beyond the edge. */
  draw(canvas, types, players) {
    const { pen, width, height } = clear(canvas);
    const size = [width, height];
    const inner = size.map((length) => Math.max(length - 2 * EDGE, 1));
    const view = this.#bounds.update(types.flatMap((type) => type.dots), inner);
    canvas.ariaLabel = "An empty map";
    if (!view) return 0;
    const { centre, scale } = view;
    const place = (value, axis) => size[axis] / 2 + (value - centre[axis]) * scale;
    const range = (axis) => [-0.5, 0.5].map((side) => brief(centre[axis] + (side * size[axis]) / scale)).join(" to ");
    canvas.ariaLabel = `A map from ${range(0)} across, and from ${range(1)} down`;
    this.#drawGrid(pen, width, height, scale, place);
    const unlabelled = new Map(players.map((player) => [player.id, player.name || player.id]));
    let beyond = 0;
    types.forEach((type, index) => {
      const mayBeAvatar = type.is_controlled || !types.some((each) => each.is_controlled);
      pen.fillStyle = pen.strokeStyle = colourOf(index);
      for (const [x, y, owner] of type.dots) {
        const label = mayBeAvatar && unlabelled.get(owner);
        const exact = [x, y].map(place);
        const isBeyond = exact.some((at, axis) => at < 0 || at > size[axis]);
        const [left, top] = exact.map((at, axis) => Math.min(Math.max(at, EDGE), size[axis] - EDGE));
        pen.beginPath();
        pen.arc(left, top, label || isBeyond ? 5 : 2.5, 0, 2 * Math.PI);
        isBeyond ? pen.stroke() : pen.fill();
        beyond += isBeyond;
        if (label && players.length <= 50) this.#drawLabel(pen, shorten(label), left, top, width);
        if (label) unlabelled.delete(owner);
      }
    });
    return beyond;
  }

  /** A label goes to the left of its dot if the edge would cut it off on the right. */
  #drawLabel(pen, words, left, top, width) {
    const length = pen.measureText(words).width;
    pen.fillText(words, left + 9 + length <= width ? left + 9 : Math.max(left - 9 - length, 0), top + 4);
  }

  #drawGrid(pen, width, height, scale, place) {
    const rough = 10 ** Math.ceil(Math.log10(60 / scale));
    const step = [rough / 5, rough / 2, rough].find((each) => each * scale >= 60) ?? rough;
    for (const axis of [0, 1]) {
      const first = Math.ceil(-place(0, axis) / scale / step);
      for (let n = first; n < first + 40; n++) {
        const at = Math.round(place(n * step, axis));
        pen.fillStyle = LINE;
        axis ? pen.fillRect(0, at, width, 1) : pen.fillRect(at, 0, 1, height);
        pen.fillStyle = "#5d6685";
        const words = brief(n * step);
        const fits = axis ? at > 14 && at < height - 14 : at + 3 + pen.measureText(words).width < width;
        if (fits) axis ? pen.fillText(words, 2, at - 3) : pen.fillText(words, at + 3, height - 3);
      }
    }
  }
}
