// How each outcome and each stage is drawn and named, on a bar, in the legend and in a ticket's panel.

import { make } from "./dom.js";

export const OUTCOMES = {
  done: { tone: "good", meaning: "done" },
  failed: { badge: "!", tone: "bad", meaning: "failed" },
  lost: { badge: "×", tone: "bad", meaning: "lost: its agent fell silent" },
  asked: { badge: "?", tone: "ask", meaning: "asked a question" },
  deferred: { badge: "z", tone: "plain", meaning: "deferred by a usage limit or outage" },
  split: { badge: "+", tone: "plain", meaning: "split into subtasks" },
  released: { badge: "↩\ufe0e", tone: "plain", meaning: "released: given up" },
  returned: { badge: "–", tone: "plain", meaning: "returned: never begun, or closed meanwhile" },
};

export function badge(outcome) {
  const { badge: sign, tone } = OUTCOMES[outcome] ?? {};
  return sign && make(`i.mark.${outcome}.${tone}`, { "data-sign": sign });
}

export const STAGE_KINDS = { agent: "the agent", check: "review and verify", git: "git" };
const KINDS = { command: "agent", review: "check", verify: "check" };
export const stageKind = (name) => KINDS[name] ?? "git";

// The stages as shares of the time from `since` to `until`. One that has no end runs on to it.
export function stageStrip(stages, since, until) {
  const share = (time) => Math.min(1, Math.max(0, (time - since) / (until - since || 1)));
  const parts = stages.map(({ name, started_at: start, ended_at: end }) =>
    make(`i.${stageKind(name)}`, {
      "--start": share(Date.parse(start)),
      "--end": end ? share(Date.parse(end)) : 1,
    }),
  );
  return parts.length > 0 && make("span.stages", {}, parts);
}
