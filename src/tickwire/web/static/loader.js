// Downloads Python, the packages that the game needs and the game itself, and starts them.

import { manifest } from "./game.js";

const DOWNLOAD_SHARE = 0.85;
const ASKED = "#with-password"; // so that storage, which a page may be denied, is not touched otherwise

let loading;

/** Gives Pyodide and Tickwire's bridge module. They are loaded once for the page. */
export function load(screen) {
  return (loading ??= start(screen).catch((error) => {
    loading = undefined;
    throw error;
  }));
}

async function start(screen) {
  const whole = (address) => new URL(address, import.meta.url).href;
  const home = whole(manifest.pyodide.url);
  const sizes = new Map(Object.entries(manifest.pyodide.sizes).map(([name, size]) => [whole(name), size]));
  const bundle = whole("bundle.zip");
  sizes.set(bundle, manifest.bundleSize);
  // Pyodide reports no progress, so its files are fetched here, and it finds them in the cache.
  const files = await download(sizes, (share) => screen.progress(DOWNLOAD_SHARE * share, "Downloading"));

  screen.progress(DOWNLOAD_SHARE, "Starting Python");
  const { loadPyodide } = await import(new URL("pyodide.mjs", home).href);
  const pyodide = await loadPyodide({ indexURL: home });

  screen.progress((1 + DOWNLOAD_SHARE) / 2, "Starting the game");
  await new Promise((resolve) => setTimeout(resolve, 20)); // so that the words are drawn
  for (const wheel of manifest.pyodide.wheels) {
    pyodide.unpackArchive(await files.get(whole(wheel)).arrayBuffer(), "wheel", { extractDir: "/packages" });
  }
  pyodide.unpackArchive(await files.get(bundle).arrayBuffer(), "zip", { extractDir: "/game" });
  pyodide.runPython("import os, sys; sys.path[:0] = '/game', '/packages'; os.chdir('/game')");
  const bridge = pyodide.pyimport("tickwire.browser.bridge");
  const password = location.hash === ASKED ? sessionStorage.getItem(location.pathname) : "";
  if (password) {
    sessionStorage.removeItem(location.pathname);
    history.replaceState(null, "", location.pathname + location.search);
  }
  const room = new URLSearchParams(location.search).get("room") ?? "";
  const server = manifest.server ?? ownServer();
  const identity = manifest.keepsIdentity ? await keptIdentity().catch(() => "") : "";
  bridge.prepare(server, password ?? "", room, identity, (...why) => explain(screen, ...why));
  return { pyodide, bridge };
}

/** A page that Python draws has made its client by now, so a password means starting it again. */
async function explain(screen, words, cause) {
  const password = cause === "password" && (await screen.password(words));
  if (typeof password !== "string") return screen.error(words);
  sessionStorage.setItem(location.pathname, password);
  location.hash = ASKED;
  location.reload();
}

/** The secret by which a server knows this player again. It fails where storage is denied.
 *
 * Two tabs must be two players, so the secrets are numbered, and a tab locks the first that is free.
 * A page on plain http:// has no locks, so all its tabs are one player.
 */
async function keptIdentity() {
  const claim = (name) =>
    new Promise((resolve, reject) => {
      const hold = (lock) => (resolve(Boolean(lock)), lock && new Promise(() => {}));
      navigator.locks.request(name, { ifAvailable: true }, hold).catch(reject);
    });
  let number = 1;
  while (navigator.locks && !(await claim(`tickwire ${manifest.target} ${number}`))) number++;
  const key = `tickwire player ${number}`;
  if (!localStorage.getItem(key)) localStorage.setItem(key, crypto.getRandomValues(new Uint32Array(8)).join());
  return localStorage.getItem(key);
}

function ownServer() {
  return new URL("..", import.meta.url).href.replace(/^http/, "ws");
}

async function download(sizes, report) {
  const total = [...sizes.values()].reduce((sum, size) => sum + size);
  let done = 0;

  async function fetchOne([url, size]) {
    const response = await fetch(url).catch(() => null);
    if (!response?.ok) throw new Error(`cannot download ${url}: ${response?.status ?? "no answer"}`);
    const reader = response.body.getReader();
    const parts = [];
    for (let part, left = size; !(part = await reader.read()).done; parts.push(part.value)) {
      const counted = Math.min(part.value.length, left);
      left -= counted;
      report((done += counted) / total);
    }
    return [url, new Blob(parts)];
  }

  report(0);
  return new Map(await Promise.all([...sizes].map(fetchOne)));
}
