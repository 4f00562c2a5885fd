// Requests to the server, with the token from the link.

import { readFragment } from "./fragment.js";

const PATIENCE_MS = 10_000;

/** Throws an error whose message is for the operator. It has a `status` if the server answered. */
export async function ask(method, path, query) {
  const headers = { Authorization: `Bearer ${decodeURIComponent(readFragment().token)}` };
  const options = { method, headers, signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch((error) => {
    if (error.name === "TimeoutError") throw new Error("The server is not answering.");
    throw new Error("The server is not running. If it has been started again, open the link that it printed.");
  });
  if (response.status === 200) return response;
  throw Object.assign(new Error(await response.text()), { status: response.status });
}
