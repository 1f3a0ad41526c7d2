// Sending an action, and saying how it went. One goes at a time.

import { changed, make } from "./dom.js";
import { ask } from "./feed.js";
import { place } from "./place.js";

const SAID_FOR = 8000;
const DOUBLE_CLICK = 500;
let latest = null; // how the last action went
let isSending = false;
let isResting = false;

export function lastAction() {
  if (isSending) return { text: "Sending…", tone: "plain" };
  return latest?.until > performance.now() ? latest : null;
}

export function say(text, tone) {
  latest = { text, tone, until: performance.now() + SAID_FOR };
}

// Returns the server's refusal, if there is one. A refusal named `expected` is the caller's to show.
export async function act(action, success, expected) {
  isSending = true;
  const request = { method: "POST", body: JSON.stringify(action) };
  const { failure } = await ask("act", { queue: place().queue }, request);
  isSending = false;
  if (!failure) say(success, "good");
  else if (expected && failure.error === expected) latest = null;
  else say(`${failure.message} ${failure.hint}`, "bad");
  dispatchEvent(new Event("acted"));
  return failure;
}

// After any press, all such buttons rest: a second click may land on whatever has moved there.
export function actionButton(spec, text, press, attributes = {}) {
  function onclick(event) {
    if (isSending || isResting || event.detail > 1) return;
    isResting = true;
    setTimeout(() => ((isResting = false), changed()), DOUBLE_CLICK);
    press(event.target.form);
    changed();
  }
  const state = { type: "button", "data-key": text, "aria-disabled": isSending || isResting };
  return make(spec, { ...state, ...attributes, onclick }, text);
}
