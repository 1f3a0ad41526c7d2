// What an operator can do: answer, retry, close, pause and resume.

import { changed, make } from "./dom.js";
import { ask } from "./feed.js";
import { place } from "./place.js";

const SAID_FOR = 8000;
let latest = null; // how the last action went
let busy = false;
let closing = null; // the form whose Close has been pressed once

export const lastAction = () => (latest?.until > performance.now() ? latest : null);

export async function act(action, success) {
  if (busy) return false;
  busy = true;
  const request = { method: "POST", body: JSON.stringify(action) };
  const { failure } = await ask("act", { queue: place().queue }, request);
  const text = failure ? `${failure.message} ${failure.hint}` : success;
  latest = { text, failed: Boolean(failure), until: performance.now() + SAID_FOR };
  busy = false;
  dispatchEvent(new Event("acted"));
  return !failure;
}

const VERBS = {
  question: { verb: "Answer", hint: "Your answer", required: true },
  parked: { verb: "Retry", hint: "A note for the next attempt (optional)" },
  resting: { verb: "Retry now", hint: "A note for the next attempt (optional)" },
  follow_up: { verb: "Open", hint: "A note for its agent (optional)" },
  blocked: { verb: "Unblock", hint: "A note for its agent (optional)" },
  finished: { verb: "Reopen", hint: "What is still to do (optional)", closes: false },
};

// `kind` is a key of VERBS; any other can only be closed. `warning` says what closing will do.
export function actionForm(where, { id: ticket, status: seen }, kind, warning) {
  const { verb, hint, required, closes = true } = VERBS[kind] ?? {};
  const key = `${where} ${ticket}`;

  async function send(form, action, success) {
    const note = form.elements.note?.value.trim() ?? "";
    closing = null;
    if (await act({ action, ticket, seen, note }, success)) form.reset();
  }
  function onsubmit(event) {
    event.preventDefault();
    send(event.target, "reopen", `${ticket} is open again.`);
  }
  function onkeydown({ key: pressed, ctrlKey, metaKey, target }) {
    if (pressed === "Enter" && (ctrlKey || metaKey)) target.form.requestSubmit();
  }
  const confirm = (what) => () => ((closing = what), changed());
  const close = ({ target }) => send(target.form, "close", `${ticket} is closed.`);
  const button = (spec, text, onclick) => make(spec, { type: "button", onclick }, text);

  const note = { name: "note", rows: 1, placeholder: hint, "aria-label": hint, onkeydown };
  return make(
    "form.actions",
    { "data-key": key, onsubmit },
    verb && make("textarea", required ? { ...note, required: "" } : note),
    closing === key
      ? [
          make("span.warning", {}, `Close ${ticket}? ${warning}`),
          button("button", "Keep it", confirm(null)),
          button("button.danger", "Yes, close it", close),
        ]
      : [
          verb && make("button.primary", {}, verb),
          closes && button("button", "Close ticket", confirm(key)),
        ],
  );
}
