"""How soon work resumes after a usage limit: from `retry_at` to the next start of the command."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from rig import BIN, backlog, durable_redis, environment, fill, heading, projector, row, spread

# A start before the limit's end defers until then. A later one leaves a file, dated by its start.
AGENT = """
if [ "$(date +%s)" -lt "$1" ]; then echo "{\\"retry_at\\": $1}" > "$WARP_RESULT"; exit 1; fi
: > "started-$WARP_TICKET"
"""


def resumption(url: str, queue: str, jobs: int, limit: int) -> float:
    with projector(url, queue), tempfile.TemporaryDirectory() as folder:
        fill(url, queue, backlog("epics", 20))
        end = int(time.time()) + limit
        command = [BIN / "warp", "run", "--until-empty", "--jobs", str(jobs), "--worker-dir", "."]
        command += ["--", "sh", "-c", AGENT, "agent", str(end)]
        variables = environment(url, queue) | {"WARP_DIR": folder}
        said = subprocess.run(command, env=variables, cwd=folder, check=True, capture_output=True)
        assert b"deferred" in said.stdout, "the limit was over before the run had started"
        return min(file.stat().st_mtime for file in Path(folder).glob("started-*")) - end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=6, help="its seconds")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    heading("jobs", "ms from the limit's end to the next start")
    with durable_redis() as url:
        for jobs in (1, 4):
            queues = (f"q{jobs}-{number}" for number in range(options.rounds))
            row(jobs, spread([1000 * resumption(url, q, jobs, options.limit) for q in queues], 0))


if __name__ == "__main__":
    main()
