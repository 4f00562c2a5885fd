// Builds a page's values from their recipes, which tickwire/browser/recipes.py explains.
// A value is never changed: an edit makes a new one, which shares the parts that are the same.

import { Grid } from "./grid.js";

const [SAME, ABSENT, ARRAY, EDITS, OBJECT, MAP, SET, GRID] = Array(8).keys();

/** The arrays from which each Map or Set was made. Unlike it, they cannot have been changed. */
const sources = new WeakMap();

/** `old` is the value that the recipe's edits apply to. */
export function build(recipe, old) {
  if (!Array.isArray(recipe)) return recipe;
  const [operation, first, second] = recipe;
  switch (operation) {
    case SAME:
      return old;
    case ABSENT:
      return undefined;
    case ARRAY:
      return Object.freeze(first.map((item, at) => build(item, old?.[at])));
    case EDITS:
      return first.length ? edited(old, first) : old;
    case OBJECT: {
      const entries = first.map((name, at) => [name, build(second[at], old?.[name])]);
      return Object.freeze(Object.fromEntries(entries.filter(([, value]) => value !== undefined)));
    }
    case MAP:
      return collection(old, [first, second], (keys, values) => {
        return new (keys.some(isCompound) ? CompoundMap : Map)(keys.map((key, at) => [key, values[at]]));
      });
    case SET:
      return collection(old, [first], (items) => new (items.some(isCompound) ? CompoundSet : Set)(items));
    case GRID: {
      const [shape, side, typecode, blank, cell, names] = recipe.slice(2);
      return Grid.withChunks(shape ? Grid.blank(shape, side, typecode, blank, cell, build(names)) : old, first);
    }
  }
}

function edited(old, edits) {
  const items = [];
  let from = 0;
  for (const [start, stop, recipes] of edits) {
    while (from < start) items.push(old[from++]);
    recipes.forEach((recipe, at) => items.push(build(recipe, old[start + at])));
    from = stop;
  }
  while (from < old.length) items.push(old[from++]);
  return Object.freeze(items);
}

function collection(old, recipes, make) {
  const before = sources.get(old) ?? [];
  const arrays = recipes.map((recipe, at) => build(recipe, before[at]));
  if (arrays.every((array, at) => array === before[at])) return old;
  const made = make(...arrays);
  sources.set(made, arrays);
  return made;
}

/** Whether a key has parts, so that JavaScript would not find it by an equal one. */
function isCompound(key) {
  if (key === null || typeof key !== "object") return false;
  return key instanceof Set || key instanceof Uint8Array || [Array, Object].includes(key.constructor);
}

function textOf(key) {
  if (typeof key === "string") return JSON.stringify(key);
  if (!isCompound(key)) return key?.$type ? `${key.$type} ${key.id}` : String(key);
  if (key instanceof Set) return `<${Array.from(key, textOf).sort()}>`;
  if (key.constructor !== Object) return `[${Array.from(key, textOf)}]`;
  return `{${Object.entries(key).map(textOf).sort()}}`;
}

/** A Map or a Set that finds a key such as [3, 4] by its contents. */
function byContents(Base) {
  return class extends Base {
    #keys;

    has(key) {
      return super.has(this.stored(key));
    }

    /** The key in here that is equal to this one. */
    stored(key) {
      if (!isCompound(key)) return key;
      this.#keys ??= new Map(Array.from(this.keys(), (each) => [textOf(each), each]));
      return this.#keys.get(textOf(key)) ?? key;
    }
  };
}

class CompoundSet extends byContents(Set) {}

class CompoundMap extends byContents(Map) {
  get(key) {
    return super.get(this.stored(key));
  }
}
