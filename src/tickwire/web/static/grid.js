// A page's value for a `tw.Grid`. Its cells are in chunks, laid out as in game/schema/grid_layout.py.
// A grid never changes. A later one shares with it every chunk that is the same.

const ARRAYS = {
  B: Uint8Array,
  b: Int8Array,
  H: Uint16Array,
  h: Int16Array,
  i: Int32Array,
  q: BigInt64Array,
  d: Float64Array,
};

export class Grid {
  #format;
  #chunks;

  constructor(format, chunks) {
    this.#format = format;
    this.#chunks = chunks;
    this.shape = format.shape;
    [this.width, this.height] = format.shape;
    this.cell = format.cell;
    Object.freeze(this);
  }

  /** `names` has pairs of a cell's number and its value, unless the number is the value. */
  static blank(shape, side, typecode, bytes, cell, names) {
    const decode = (data) => new ARRAYS[typecode](data.slice().buffer);
    const counts = shape.map((size) => Math.ceil(size / side));
    const format = { shape: Object.freeze(shape), side, counts, cell, decode, names: new Map(names) };
    return new Grid(format, Array(counts.reduce((a, b) => a * b)).fill(decode(bytes)));
  }

  static withChunks(grid, changed) {
    const chunks = grid.#chunks.slice();
    for (const [index, bytes] of changed) chunks[index] = grid.#format.decode(bytes);
    return new Grid(grid.#format, chunks);
  }

  get(...at) {
    const { shape, side, counts, names } = this.#format;
    if (at.length !== shape.length || !at.every(Number.isInteger)) {
      throw new TypeError(`this grid takes ${shape.length} whole numbers, not ${at}. See cellAt()`);
    }
    let [chunk, inside] = [0, 0];
    for (let axis = 0; axis < at.length; axis++) {
      if (at[axis] < 0 || at[axis] >= shape[axis]) return undefined;
      chunk = chunk * counts[axis] + Math.floor(at[axis] / side);
      inside = inside * side + (at[axis] % side);
    }
    const number = this.#chunks[chunk][inside];
    if (typeof number === "bigint") return Number.isSafeInteger(Number(number)) ? Number(number) : number;
    return names.size ? names.get(number) : number;
  }

  cellAt(...point) {
    return point.map((coordinate) => Math.floor(coordinate / (this.cell ?? 1)));
  }

  /** The indexes of the cells in which two grids of one field differ, in order. */
  static changedCells(old, grid) {
    const { shape, side, counts } = grid.#format;
    const sides = shape.map(() => side);
    const cells = [];
    grid.#chunks.forEach((chunk, index) => {
      const before = old.#chunks[index];
      if (chunk === before) return;
      const corner = indexesOf(index, counts);
      chunk.forEach((number, inside) => {
        if (number === before[inside]) return;
        const at = indexesOf(inside, sides).map((part, axis) => corner[axis] * side + part);
        if (at.every((part, axis) => part < shape[axis])) cells.push(at);
      });
    });
    return cells.sort((a, b) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]);
  }
}

function indexesOf(offset, sizes) {
  const indexes = [];
  for (let axis = sizes.length - 1; axis >= 0; axis--) {
    indexes[axis] = offset % sizes[axis];
    offset = Math.floor(offset / sizes[axis]);
  }
  return indexes;
}
