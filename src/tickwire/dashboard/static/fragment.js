// The link's fragment is "#TOKEN", or "#TOKEN&room=KEY" once a room has been chosen.

/** The token is as the link has it, still percent-encoded. The room is "" if none has been chosen. */
export function readFragment() {
  const [, token, rest] = location.hash.slice(1).match(/^(.*?)(?:&(room=.*))?$/);
  return { token, room: new URLSearchParams(rest).get("room") ?? "" };
}

/** This adds no entry to the browser's history. */
export function keepRoom(room) {
  const rest = room ? `&${new URLSearchParams({ room })}` : "";
  history.replaceState(null, "", `#${readFragment().token}${rest}`);
}
