"""A small model first, against a large one alone: published results replayed through `warp run`.

The results are those of SWE-bench's site (CC BY-NC 4.0), board `bash-only`: each model's cost and
success on 500 tasks. They are fetched, and none is kept.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from rig import BIN, durable_redis, environment, fill, heading, projector, row

from dispatcher import Client
from events.values import SourceTicket

SITE = "https://github.com/SWE-bench/swe-bench.github.io"
COMMIT = "f1176b65"
MODELS = {
    "Opus 4.5": "claude-opus-4-5-20251101",
    "Sonnet 4.5": "sonnet-4-5-20250929",
    "GPT-5 mini": "gpt-5-mini",
    "Gemini 3 Pro": "gemini-3-pro-preview-20251118",
}
LARGE = "Opus 4.5"
ROWS = [
    ("GPT-5 mini", 0),
    ("GPT-5 mini", 10),
    ("GPT-5 mini", 25),
    ("Gemini 3 Pro", 0),
    ("Sonnet 4.5", 0),
]
AGENT = """
read -r cost patch < "$1/$WARP_TICKET"
echo "$patch" > "$WARP_TICKET"
echo "{\\"cost_usd\\": $cost}" > "$WARP_RESULT"
"""


def published(clone: Path | None) -> dict[str, dict]:
    with tempfile.TemporaryDirectory() as folder:
        if clone is None:
            clone = Path(folder)
            subprocess.run(["git", "clone", "-q", "--bare", SITE, clone], check=True)
        words = ["git", "-C", clone, "show", f"{COMMIT}:data/leaderboards.json"]
        boards = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    [results] = [each["results"] for each in boards["leaderboards"] if each["name"] == "bash-only"]
    return {
        name: next(it["per_instance_details"] for it in results if it["folder"].endswith(suffix))
        for name, suffix in MODELS.items()
    }


def night(url: str, results: dict, models: list[str], leaks: int) -> tuple[float, int, int]:
    """Its cost, the tasks solved, and those done wrongly. The check passes `leaks` percent of the
    wrong patches."""
    tasks, queue = sorted(results[LARGE]), f"{'-'.join(models)}-{leaks}".replace(" ", "")
    with tempfile.TemporaryDirectory() as name, projector(url, queue), Client(url, queue) as client:
        folder, settings = Path(name), ["until-empty = true", "repairs = 0"]
        for model in models:
            (table := folder / model).mkdir()
            for task in tasks:
                is_passed = random.Random(f"{model} {task}").random() < leaks / 100
                outcome = results[model][task]
                patch = "right" if outcome["resolved"] else "plausible" if is_passed else "wrong"
                (table / task).write_text(f"{outcome['cost']} {patch}\n")
            command = json.dumps(["sh", "-c", AGENT, "sh", str(table)])
            settings += [
                "[[agents]]",
                f'name = "{model.replace(" ", "-")}"',
                f"command = {command}",
            ]
            settings += ["only-checked = true"] * (model != LARGE)
        (folder / "warp.toml").write_text("\n".join(settings))
        checks = (f"grep -qs 'right\\|plausible' {task}" for task in tasks)
        fill(
            url,
            queue,
            (SourceTicket(it, it, check=check) for it, check in zip(tasks, checks, strict=True)),
        )
        options = {"cwd": folder, "env": environment(url, queue) | {"WARP_DIR": name}}
        subprocess.run(
            [BIN / "warp", "config", "set", "max-attempts", "1"],
            capture_output=True,
            check=True,
            **options,
        )
        said = subprocess.run([BIN / "warp", "run", "--json"], capture_output=True, **options)
        done = [task for task in tasks if client.show(task).status == "done"]
        patches = [(folder / task).read_text().strip() for task in done]
    assert b"spent" in said.stdout, said.stdout
    cost = json.loads(said.stdout)["spent"]["cost_usd"]
    return cost, patches.count("right"), patches.count("plausible")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="clone", type=Path, help="A clone of the site.")
    results = published(parser.parse_args().clone)
    count = len(results[LARGE])

    heading("first", "wrong patches passed", "cost", "solved; alone", "wrong and done; alone")
    with durable_redis() as url:
        alone = {leaks: night(url, results, [LARGE], leaks) for leaks in {it for _, it in ROWS}}
        for first, leaks in ROWS:
            cost, *shares = night(url, results, [first, LARGE], leaks)
            pairs = zip(shares, alone[leaks][1:], strict=True)
            cells = (f"{ours / count:.1%}; {theirs / count:.1%}" for ours, theirs in pairs)
            row(first, f"{leaks}%", f"{cost / alone[leaks][0]:.2f}", *cells)


if __name__ == "__main__":
    main()
