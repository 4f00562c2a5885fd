// What covers the page while it loads, asks for a password, or has failed. All of it is text.

import { manifest } from "./game.js";

const COVER = `position: fixed; inset: 0; z-index: 1000; display: flex; flex-direction: column;
  align-items: center; justify-content: safe center; gap: 16px; padding: 24px; overflow: auto;
  background: #0b0d18f2; pointer-events: auto;
  color: #ebf0ff; font: 16px system-ui, sans-serif; color-scheme: dark`;
const CONTROL = "font: inherit; padding: 8px 14px";

function element(tag, style, properties) {
  const made = Object.assign(document.createElement(tag), properties);
  made.style.cssText = style;
  return made;
}

/** Of a Python traceback, the last place and the error. The console gets it all. */
function shortened(words) {
  if (!words.startsWith("Traceback")) return words;
  console.error(words);
  const lines = words.trim().split("\n");
  const place = lines.findLast((line) => line.startsWith('  File "/game/')) ?? "";
  const missing = /^(FileNotFound|ModuleNotFound)Error/.test(lines.at(-1));
  return [place.trim(), lines.at(-1), missing ? "If it is the game's own, see --include." : ""].join("\n").trim();
}

export class DefaultScreen {
  #cover = element("div", COVER, { id: "tickwire-screen" });
  #title = element("h1", "margin: 0; font-weight: 600", { textContent: manifest.name });
  #words = element("p", "margin: 0; max-width: 70ch; white-space: pre-wrap", { role: "status" });
  #bar = element("progress", "width: min(360px, 80vw); height: 20px; accent-color: #5ae6ff");
  #failed = false;

  #show(words, control) {
    this.#words.textContent = words;
    if (!(this.#cover.isConnected && control.isConnected)) {
      this.#cover.replaceChildren(this.#title, this.#words, control);
      (document.body ?? document.documentElement).append(this.#cover);
    }
  }

  progress(share, words) {
    this.#bar.value = share;
    if (!this.#failed) this.#show(words, this.#bar);
  }

  password(reason) {
    const input = element("input", CONTROL, { type: "password", ariaLabel: "Password" });
    const form = element("form", "display: flex; gap: 8px");
    form.append(input, element("button", CONTROL, { textContent: "Join" }));
    this.#show(reason[0].toUpperCase() + reason.slice(1), form);
    input.focus();
    return new Promise((resolve) => {
      form.onsubmit = (event) => {
        event.preventDefault();
        resolve(input.value);
      };
    });
  }

  error(words) {
    this.#failed = true;
    const again = { textContent: "Try again", onclick: () => location.reload() };
    this.#show(shortened(words), element("button", CONTROL, again));
  }

  hide() {
    if (!this.#failed) this.#cover.remove();
  }
}
