// The forms that act on one ticket: answer, retry, close, reject and the rest.

import { act, actionButton, say } from "./actions.js";
import { changed, make } from "./dom.js";

const NEXT_ATTEMPT = "A note for the next attempt (optional)";
const ITS_AGENT = "A note for its agent (optional)";
const VERBS = {
  question: { verb: "Answer", hint: "Your answer", action: "answer" },
  approval: { verb: "Send back", hint: "What its agent should do instead" },
  parked: { verb: "Retry", hint: NEXT_ATTEMPT },
  resting: { verb: "Retry now", hint: NEXT_ATTEMPT },
  follow_up: { verb: "Open", hint: ITS_AGENT },
  blocked: { verb: "Unblock", hint: ITS_AGENT },
  missing: { verb: "Do it again", hint: ITS_AGENT },
  plan: { verb: "Do it again", hint: ITS_AGENT, closes: false },
  finished: { verb: "Reopen", hint: "What is still to do. Nothing is undone.", closes: false },
};

// By each form's key: what is typed, the version of the ticket for which it was typed, the
// question that awaits a yes, and the version that has been acted on.
const forms = new Map();

export const hasDraft = (where, id) => Boolean(forms.get(`${where} ${id}`)?.text);

class Form {
  constructor(where, { id, seen }) {
    this.key = `${where} ${id}`;
    this.id = id;
    this.seen = seen;
    if (this.state.asking?.seen !== seen) this.change({ asking: null });
  }

  get state() {
    return forms.get(this.key) ?? {};
  }

  change(changes) {
    forms.set(this.key, { ...this.state, ...changes });
  }

  ask(question) {
    this.change({ asking: question && { ...question, seen: this.seen } });
  }

  // Text goes with the version for which it was begun, so it never answers a later question.
  async send(action, success, expected) {
    const { text = "", typedFor } = this.state;
    const seen = (text && typedFor) || this.seen;
    const values = { ...action, ticket: this.id, seen, note: text.trim() };
    const failure = await act(values, success, expected);
    this.change({ asking: null });
    if (!failure) this.change({ text: "", sent: seen });
    else if (failure.error === "changed") this.change({ typedFor: null });
    changed();
    return failure;
  }

  note(hint) {
    const oninput = ({ target }) => {
      if (!this.state.text || !this.state.typedFor) this.change({ typedFor: this.seen });
      this.change({ text: target.value });
    };
    const onkeydown = ({ key, ctrlKey, metaKey, target }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) target.form.querySelector(".primary")?.click();
    };
    const attributes = { rows: 1, placeholder: hint, "aria-label": hint, oninput, onkeydown };
    const box = make("textarea", attributes);
    box.value = this.state.text ?? "";
    return box;
  }

  confirmation(warning, yes, press) {
    return [
      make("span.warning", {}, warning),
      actionButton("button", "Keep it", () => this.ask(null)),
      actionButton("button.danger", yes, press),
    ];
  }

  node(...content) {
    const isSent = this.state.sent === this.seen;
    const attributes = { "data-key": this.key, onsubmit: (event) => event.preventDefault() };
    return make("form.actions", attributes, isSent ? make("span.quiet", {}, "Sent.") : content);
  }
}

// `kind` is a key of VERBS; any other can only be closed. `warning` says what closing will do.
export function actionForm(where, ticket, kind, warning) {
  const { verb, hint, action = "reopen", closes = true } = VERBS[kind] ?? {};
  const form = new Form(where, ticket);
  function reopen(node) {
    if (action !== "answer" || form.state.text?.trim())
      return form.send({ action }, `${ticket.id} is open again.`);
    say("Type your answer first.", "bad");
    node.querySelector("textarea").focus();
  }
  const close = () => form.send({ action: "close" }, `${ticket.id} is closed.`);
  const dismiss = () => form.send({ action: "dismiss" }, `${ticket.id} no longer needs you.`);
  const canRedo = kind !== "plan" || ticket.is_finished;
  return form.node(
    verb && canRedo && form.note(hint),
    form.state.asking
      ? form.confirmation(`Close ${ticket.id}? ${warning}`, "Yes, close it", close)
      : [
          verb && canRedo && actionButton("button.primary", verb, reopen),
          closes && actionButton("button", "Close ticket", () => form.ask({})),
          kind === "plan" && actionButton("button", "Dismiss", dismiss),
        ],
  );
}

// `digest` stands for the diff that is shown. `then` says what follows once a request is recorded.
export function approveForm(ticket, digest, then) {
  const form = new Form("approve", ticket);
  const approve = () =>
    form.send({ action: "approve", digest }, `${ticket.id} is approved. ${then}`);
  return form.node(actionButton("button.primary", "Approve this diff", approve));
}

export function rejectForm(ticket, then) {
  const form = new Form("reject", ticket);
  const { asking } = form.state;
  async function reject() {
    const action = { action: "reject", close: asking.close, listed: asking.listed ?? "" };
    const success = `${ticket.id} is rejected. ${then}`;
    const failure = await form.send(action, success, "has_dependants");
    if (failure?.error === "has_dependants") form.ask({ ...asking, listed: failure.message });
  }
  const fate = asking?.close ? "closed" : "done again";
  const [warning, yes] = asking?.listed
    ? [`${asking.listed} They would be reverted and reopened too.`, "Reject them all"]
    : [`A new commit will undo ${ticket.id}, and the ticket will be ${fate}.`, "Yes, reject it"];
  return form.node(
    form.note("What is wrong with it (optional)"),
    asking
      ? form.confirmation(warning, yes, reject)
      : [
          actionButton("button", "Reject and redo", () => form.ask({ close: false })),
          actionButton("button", "Reject and close", () => form.ask({ close: true })),
        ],
  );
}
