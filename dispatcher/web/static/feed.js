// Asking the server. A feed has one question out at a time, and then asks only the newest.

import { query } from "./place.js";

const FIRST_TIMEOUT = 5000;
const LONGEST_REST = 2000;
const SILENT = {
  message: "The dashboard's server does not answer.",
  hint: "Is warp web still running?",
  away: true,
};
const LOCKED_OUT = {
  message: "The key in this address is no longer the dashboard's.",
  hint: "Open the address that warp web last printed.",
};

// Sentences from the server hold times, which it writes in this zone.
const zone = () => ({
  zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  offset: -new Date().getTimezoneOffset(),
});

export async function ask(path, values = {}, options = {}) {
  try {
    const response = await fetch(`api/${path}?${query({ ...values, ...zone() })}`, options);
    if (response.status === 403) return { failure: LOCKED_OUT };
    if (response.status === 413) return { failure: { message: "That is too long.", hint: "" } };
    const body = await response.json();
    return response.ok ? { data: body } : { failure: { ...body, away: response.status >= 500 } };
  } catch (error) {
    return error.name === "TimeoutError" ? { late: true } : { failure: SILENT };
  }
}

export class Feed {
  data = null;
  asked = null; // the question that `data` answers
  failure = null;
  receivedAt = 0;
  #wanted = null;
  #askedAt = null;
  #took = 0;

  constructor(path, onAnswer) {
    this.path = path;
    this.onAnswer = onAnswer;
  }

  // For how long the question that is out has gone unanswered.
  get waited() {
    return this.#askedAt === null ? 0 : performance.now() - this.#askedAt;
  }

  // With no `values`, the feed falls silent.
  want(values) {
    if (JSON.stringify(values) === JSON.stringify(this.#wanted)) return;
    if (!values || values.queue !== this.#wanted?.queue) this.data = null;
    this.failure = null;
    this.#wanted = values;
    this.#fetch();
  }

  // Asks the same again, after a rest if the answer was costly.
  refresh() {
    if (performance.now() - this.receivedAt >= Math.min(3 * this.#took, LONGEST_REST))
      this.#fetch();
  }

  async #fetch() {
    if (this.#askedAt !== null || !this.#wanted) return;
    this.#askedAt = performance.now();
    let asked, answer;
    // A question may be lost or merely hard, so each new try is given longer.
    for (let timeout = FIRST_TIMEOUT; !answer || answer.late; timeout *= 3) {
      asked = this.#wanted ?? {};
      answer = await ask(this.path, asked, { signal: AbortSignal.timeout(timeout) });
    }
    this.receivedAt = performance.now();
    this.#took = this.waited;
    this.#askedAt = null;
    const current = asked === this.#wanted;
    if (current) this.failure = answer.failure ?? null;
    else this.#fetch();
    if (this.#wanted && asked.queue === this.#wanted.queue && answer.data)
      [this.data, this.asked] = [answer.data, asked];
    this.onAnswer();
  }
}
