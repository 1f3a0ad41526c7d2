// One attempt in a ticket's panel: its outcome, stages, repairs, context and cost, and its reason.

import { byId, make, show, tag } from "./dom.js";
import { eventRow } from "./lists.js";
import { OUTCOMES, stageKind, stageStrip } from "./outcomes.js";
import { go, link } from "./place.js";
import { clock, counted, duration, joined, money, number, shortRef } from "./words.js";

// `claims` are newest first.
export function drawAttempt(claims, chosen, now) {
  const tabs = claims.toReversed().map(({ work }, index) => {
    const onclick = () => go({ claim: work.claim });
    const attributes = { "data-key": work.claim, "aria-pressed": work === chosen?.work, onclick };
    return make("button", attributes, `${index + 1}. ${work.outcome ?? "under way"}`);
  });
  show(
    byId("attempt"),
    chosen && [
      make(
        "div.heading",
        {},
        make("h3", {}, claims.length > 1 ? "Attempts" : "Attempt"),
        claims.length > 1 && make("div.choices", {}, tabs),
      ),
      make("dl", { "data-key": chosen.work.claim }, facts(chosen.work, now)),
    ],
  );
  show(byId("why"), chosen && reason(chosen));
}

function facts({ agent, outcome, started_at: start, ended_at: end, report }, now) {
  const [since, until] = [Date.parse(start), end ? Date.parse(end) : now];
  const { tone, meaning } = OUTCOMES[outcome] ?? { tone: "live", meaning: "under way" };
  const rows = {
    Outcome: [tag(meaning, tone), ` ${joined(agent, clock(start), duration(until - since))}`],
    Question: report.question,
    Cause: report.reason,
    Output: report.output && make("pre.output", {}, make("span", {}, report.output.trimEnd())),
    "It said": report.note,
    "No change": report.no_change,
    [report.branch ? "Landed" : "Ref"]: report.ref && [
      make("code", { title: report.ref }, shortRef(report.ref)),
      report.branch && ` on ${report.branch}`,
    ],
    "Work kept": report.kept && make("code", {}, report.kept),
    Stages: report.stages.length > 0 && stages(report.stages, since, until),
    Repairs: report.repairs.join(", "),
    Context: joined(report.context, report.context_reason),
    Cost: cost(report),
  };
  return Object.entries(rows)
    .filter(([, value]) => value)
    .map(([name, value]) =>
      make("div", { "data-key": name }, make("dt", {}, name), make("dd", {}, value)),
    );
}

function stages(all, since, until) {
  const named = all.map(({ name, started_at: start, ended_at: end }) => {
    const took = duration((end ? Date.parse(end) : until) - Date.parse(start));
    return make("li", {}, make(`i.stage.${stageKind(name)}`), `${name} ${took}`);
  });
  return [stageStrip(all, since, until), make("ol.legend", {}, named)];
}

function cost({ cost_usd: dollars, tokens_used: tokens, usage }) {
  const used = usage
    ? `tokens: ${number(usage.input)} in, ${number(usage.output)} out, ${number(usage.cache_read)} read from the cache, ${number(usage.cache_write)} written to it`
    : tokens !== null && counted(tokens, "token");
  return joined(dollars !== null && money(dollars), used);
}

function reason({ work, reason: term, verdict, causes }) {
  return make(
    "div.claim",
    { "data-reason": term },
    make("h3", {}, "Why this agent"),
    make("p", {}, verdict),
    make("ol.rows.events", {}, causes.map(eventRow)),
    link({ at: work.claim - 1 }, "Replay to just before"),
  );
}
