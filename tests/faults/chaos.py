"""Kill, stop and cut off real agents, projectors and Redis under load, and judge each round."""

import argparse
import os
import random
import signal
import sys
import time
from collections import Counter

from tests.faults.checker import Violation, judge, outcomes
from tests.faults.processes import Site
from tests.faults.workload import AGENTS

FAULTS_PER_ROUND = 100
RECOVERY = 60  # the seconds within which the log must move again
PAUSES = (0.1, 0.3, 0.3, 1.5, 4.0)  # the longest outlasts a projector's lease, and any agent's


def kill_agent(site, draw):
    name = draw.choice(AGENTS)
    site.clients[name].kill()
    site.clients[name].join()
    site.start_client(name)


def kill_projector(site, draw):
    victim = site.leader() or draw.choice(site.projectors)
    victim.kill()
    victim.wait()
    site.projectors[site.projectors.index(victim)] = site.start_projector()


def kill_redis(site, draw):
    site.server.kill()
    site.redis.connection_pool.disconnect()
    time.sleep(draw.choice(PAUSES[:3]))
    site.server.start()


def stop_agent(site, draw):
    _stop(site.clients[draw.choice(AGENTS)], draw)


def stop_projector(site, draw):
    _stop(site.leader() or draw.choice(site.projectors), draw)


def stop_redis(site, draw):
    _stop(site.server.process, draw)


def drop_connections(site, draw):
    site.redis.client_kill_filter(_type="normal", skipme=True)


def flush_scripts(site, draw):
    site.redis.script_flush()


def _stop(process, draw):
    os.kill(process.pid, signal.SIGSTOP)
    try:
        time.sleep(draw.choice(PAUSES))
    finally:
        os.kill(process.pid, signal.SIGCONT)


FAULTS = (
    kill_agent,
    kill_projector,
    kill_redis,
    stop_agent,
    stop_projector,
    stop_redis,
    drop_connections,
    flush_scripts,
)


def run_round(faults, draw):
    """Inflict these faults on a fresh queue. Returns its history, and what that breaks."""
    violations = []
    with Site(draw, seconds=120 + 15 * len(faults)) as site:
        site.open()
        for fault in faults:
            fault(site, draw)
            # One fault in four is followed by the next before the queue has recovered.
            if draw.random() < 0.75 and not _recovers(site):
                violations.append(Violation("nothing stuck", f"no work after {fault.__name__}"))
                break
            violations += _deaths(site)
        history = site.conclude()
        violations += [Violation("no crash", text[:2000]) for text in site.tracebacks()]
    return history, violations + judge(history)


def _recovers(site):
    enough, give_up = site.events() + 50, time.monotonic() + RECOVERY
    while site.events() < enough:
        if time.monotonic() > give_up:
            return False
        time.sleep(0.02)
    return True


def _deaths(site):
    """Nothing may end of its own accord. What has is started again, so that the round goes on."""
    for at, projector in enumerate(site.projectors):
        if (code := projector.poll()) is not None:
            said = (site.server.path / "projectors.log").read_text()[-300:]
            site.projectors[at] = site.start_projector()
            yield Violation("no crash", f"a projector exited with {code}: {said}")
    for name, client in list(site.clients.items()):
        if client.exitcode is not None:
            site.start_client(name)
            yield Violation("no crash", f"{name} exited with {client.exitcode}")


def main():
    parser = argparse.ArgumentParser("scripts/chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=500, help="how many (default 500)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the faults, not their timing")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    draw = random.Random(given.seed)
    faults, broken = draw.choices(FAULTS, k=given.faults), 0
    for start in range(0, len(faults), FAULTS_PER_ROUND):
        some = faults[start : start + FAULTS_PER_ROUND]
        history, violations = run_round(some, draw)
        ended = ", ".join(f"{n} {name}" for name, n in Counter(outcomes(history)).most_common())
        sizes = f"{len(history.calls):,} calls, {len(history.log):,} events ({ended})"
        print(f"{len(some)} faults, {sizes}: {len(violations)} violations", flush=True)
        for violation in violations[:10]:
            print(f"  seed {given.seed}: {violation}", flush=True)
        broken += len(violations)
    for name, number in Counter(fault.__name__ for fault in faults).most_common():
        print(f"{number:>6}  {name.replace('_', ' ')}")
    print(f"{len(faults)} faults; {broken} violations")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
