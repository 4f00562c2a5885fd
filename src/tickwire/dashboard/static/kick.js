// The dialog that kicks a player, and the line that says what came of it.

import { ask } from "./requests.js";

const MOST_REASON_BYTES = 492; // a closing reason has 500, and begins with "kicked: "
const [dialog, question, reason, outcome] = ["kick", "question", "reason", "outcome"].map((id) =>
  document.getElementById(id),
);
const isolated = (text) => Object.assign(document.createElement("bdi"), { textContent: text });

reason.oninput = () => {
  const excess = new TextEncoder().encode(reason.value).length - MOST_REASON_BYTES;
  reason.setCustomValidity(excess > 0 ? `This is ${excess} bytes too long.` : "");
};

/** The player is fixed from here on, whatever the page shows meanwhile. */
export function offerKick({ room, handle, id, name }) {
  const who = () => [id, ...(name ? [" (", isolated(name), ")"] : []), ...(room ? [" of ", isolated(room)] : [])];
  const report = (words, className = "") => {
    outcome.replaceChildren("Player ", ...who(), ` ${words}`);
    outcome.className = className;
  };
  question.replaceChildren("Kick player ", ...who(), "?");
  reason.value = "";
  reason.setCustomValidity("");
  dialog.onsubmit = ({ submitter }) => {
    if (!submitter.value) return;
    report("is being kicked.");
    ask("POST", "kick", { player: handle, reason: reason.value }).then(
      () => report("was kicked."),
      ({ status, message }) => {
        const verb = status >= 400 ? "was not kicked" : "may have been kicked, or may yet be";
        report(`${verb}. ${message}`, "failed");
        outcome.scrollIntoView({ block: "nearest" }); // On a phone the players are far below it.
      },
    );
  };
  dialog.showModal();
}
