import asyncio

import psutil
import pytest

from dispatcher.run.landing.check_slots import CheckSlots, fitting


@pytest.mark.parametrize(
    ("cpu", "memory", "count"),
    [(0, 0, 16), (1 / 8, 0.01, 8), (0.01, 1 / 12, 6), (1, 0, 4), (0, 1, 4)],
)
def test_as_many_checks_run_as_fit_and_at_least_one_for_each_job(cpu, memory, count):
    assert fitting(4, cpu, memory) == count


@pytest.mark.parametrize(("jobs", "given", "count"), [(2, None, 5), (2, 3, 3), (1, None, 1)])
def test_only_the_default_for_several_jobs_follows_the_machine(monkeypatch, jobs, given, count):
    monkeypatch.setattr(psutil, "cpu_percent", lambda: 20)

    async def most_at_once():
        slots, running, seen = CheckSlots(jobs, given), [], []
        async with slots.measuring():
            pass

        async def check():
            async with slots.one():
                running.append(None)
                await asyncio.sleep(0)
                seen.append(len(running))
                running.pop()

        await asyncio.gather(*(check() for _ in range(20)))
        return max(seen)

    assert asyncio.run(most_at_once()) == count
