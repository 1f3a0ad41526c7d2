// One attempt in a ticket's panel: its outcome, stages, repairs, context and cost, and its reason.

import { byId, make, show, tag } from "./dom.js";
import { eventRow } from "./lists.js";
import { marked } from "./log.js";
import { OUTCOMES, stageKind, stageStrip } from "./outcomes.js";
import { go, link } from "./place.js";
import { clock, counted, duration, joined, money, number, shortRef } from "./words.js";

// `claims` are newest first. `isLater` says that the one asked for began after the moment replayed.
export function drawAttempt(claims, chosen, now, isLater) {
  const tabs = claims.toReversed().map(({ work }, index) => {
    const onclick = () => go({ claim: work.claim });
    const attributes = { "data-key": work.claim, "aria-pressed": work === chosen?.work, onclick };
    return make("button", attributes, `${index + 1}. ${work.outcome ?? "under way"}`);
  });
  show(
    byId("attempt"),
    isLater && make("p", {}, "That attempt had not begun yet. ", link({ at: "" }, "See it now.")),
    (chosen || claims.length > 0) && [
      make(
        "div.heading",
        {},
        make("h3", {}, claims.length > 1 ? "Attempts" : "Attempt"),
        (claims.length > 1 || !chosen) && make("div.choices", {}, tabs),
      ),
      chosen && make("dl", { "data-key": chosen.work.claim }, facts(chosen, now)),
    ],
  );
  show(byId("why"), chosen && reason(chosen));
}

function facts({ work, evidence, repairs, failing }, now) {
  const { agent, outcome, started_at: start, ended_at: end, report } = work;
  const [since, until] = [Date.parse(start), end ? Date.parse(end) : now];
  const { tone, meaning } = OUTCOMES[outcome] ?? { tone: "live", meaning: "under way" };
  const rows = {
    Outcome: [tag(meaning, tone), ` ${joined(agent, clock(start), duration(until - since))}`],
    Question: report.question,
    Cause: report.reason,
    Output:
      report.output &&
      make("pre.output", {}, make("span", {}, marked(report.output.trimEnd(), failing))),
    "It said": report.note,
    "No change": report.no_change,
    [report.branch ? "Landed" : "Ref"]: report.ref && [
      make("code", { title: report.ref }, shortRef(report.ref)),
      report.branch && ` on ${report.branch}`,
    ],
    "Work kept": report.kept && make("code", {}, report.kept),
    Stages: report.stages.length > 0 && stages(report.stages, since, until),
    Evidence: evidence.join("\n"),
    Repairs: repairs.map((text, index) => `${index + 1}. ${text}`).join("\n"),
    Flaky: report.flakes.join("\n"),
    Refused: report.denied.join("\n"),
    Agent: joined(report.profile, report.model),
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
