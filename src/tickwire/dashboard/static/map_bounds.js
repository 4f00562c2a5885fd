// Which part of a room the map shows. A box is { low: [x, y], high: [x, y] }, in the game's units.

const AXES = [0, 1];
const MARGIN = 0.15; // of a box's size on each side, so that a little movement needs no new bounds
const REMEMBERED = 16; // updates, which is about eight seconds
const LEAST_ZOOM = 1.6; // The map does not zoom in for a smaller gain than this.
const OUTLIER_GAP = 10;
const LONE_DISTANCE = 2000;
const FARTHEST = 1e30; // Coordinates are clamped to this, so that no sum of them overflows.

const centreOf = ({ low, high }) => AXES.map((axis) => (low[axis] + high[axis]) / 2);
const corners = ({ low, high }) => [low, high];

function boxAround(points) {
  const extreme = (pick) => AXES.map((axis) => pick(...points.map((point) => point[axis])));
  return { low: extreme(Math.min), high: extreme(Math.max) };
}

/** The result is at least a unit wide, and wide enough for floats to tell its pixels apart. */
function padded(box) {
  const centre = centreOf(box);
  const reach = AXES.map(
    (axis) => Math.max(box.high[axis] - box.low[axis], 1, Math.abs(centre[axis]) * 1e-9) * (0.5 + MARGIN),
  );
  const [low, high] = [-1, 1].map((side) => AXES.map((axis) => centre[axis] + side * reach[axis]));
  return { low, high };
}

/** Pixels for each unit, when the box fills a canvas of this size. */
const scaleOf = ({ low, high }, size) => Math.min(...AXES.map((axis) => size[axis] / (high[axis] - low[axis])));

/** Of two middle values, this is the one that is closer to `near`. */
function median(values, near) {
  const sorted = Float64Array.from(values).sort();
  const [a, b] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return Math.abs(a - near) <= Math.abs(b - near) ? a : b;
}

/**
 * Leaves out one point, or up to a tenth of them, if they are `OUTLIER_GAP` times as far from the middle
 * as all the others. A few points that stand together say little about the size of the world, so an
 * outlier must also be farther than `LONE_DISTANCE` divided by their number.
 */
function withoutOutliers(points, near) {
  const middle = AXES.map((axis) => median(points.map((point) => point[axis]), near[axis]));
  const distance = ([x, y]) => Math.hypot(x - middle[0], y - middle[1]);
  const sorted = Float64Array.from(points, distance).sort();
  for (let kept = Math.max(Math.floor(0.9 * points.length), 1); kept < points.length; kept++) {
    const limit = Math.max(OUTLIER_GAP * sorted[kept - 1], LONE_DISTANCE / kept);
    if (sorted[kept] > limit) return points.filter((point) => distance(point) <= limit);
  }
  return points;
}

/** The bounds grow at once, but shrink only when much of them has long been empty, so the map holds still. */
export class MapBounds {
  #box;
  #recent = [];

  /** Returns the centre and the scale for a canvas of this size, or nothing until there has been a dot. */
  update(dots, size) {
    const points = dots.map((dot) => AXES.map((axis) => Math.min(Math.max(dot[axis], -FARTHEST), FARTHEST)));
    if (points.length) this.#fit(boxAround(withoutOutliers(points, this.#box ? centreOf(this.#box) : [0, 0])), size);
    return this.#box && { centre: centreOf(this.#box), scale: scaleOf(this.#box, size) };
  }

  #fit(occupied, size) {
    this.#recent = [...this.#recent, occupied].slice(-REMEMBERED);
    const needed = padded(boxAround(this.#recent.flatMap(corners)));
    this.#box ??= needed;
    const [centre, scale] = [centreOf(this.#box), scaleOf(this.#box, size)];
    const isShown = (point) => AXES.every((axis) => Math.abs(point[axis] - centre[axis]) * scale <= size[axis] / 2);
    if (!corners(occupied).every(isShown)) this.#box = boxAround([this.#box, needed].flatMap(corners));
    if (scaleOf(needed, size) >= LEAST_ZOOM * scaleOf(this.#box, size)) this.#box = needed;
  }
}
