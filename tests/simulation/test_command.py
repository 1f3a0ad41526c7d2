import pytest

from dispatcher.simulation.plot import draw, timelines
from dispatcher.simulation.scoring import POLICIES
from dispatcher.simulation.simulator import simulate
from events.measures import Measures, Phase
from events.values import Settings
from tests.harness import Shell
from tests.simulation.backlogs import SAMPLE, read


@pytest.fixture
def shell(tmp_path):
    """It has no store, and no redis-server on its PATH."""
    return Shell({"WARP_DIR": str(tmp_path / "none"), "PATH": str(tmp_path)}, tmp_path)


def test_files_need_no_redis_and_their_figures_are_summed(shell):
    once = shell.json("simulate", SAMPLE)["policies"]
    twice = shell.json("simulate", SAMPLE, SAMPLE, "--policy", "spread")["policies"]
    assert list(once) == ["cold", "affinity", "spread"]
    assert set(once["cold"]) == {"cold_starts", "floor", "makespan", "urgent_finish", "work"}
    assert list(twice) == ["spread"]
    assert twice["spread"] == pytest.approx({key: 2 * n for key, n in once["spread"].items()})


def test_the_flags_change_the_model_and_the_table_says_what_was_assumed(shell):
    flags = ["--agents", 1, "--work", "10m", "--sigma", 0, "--priming", "2m", "--ttl", "1s"]
    flags += ["--gap-min", "1m", "--gap-max", "1m", "--plot", "night.png"]
    out = shell.run("simulate", SAMPLE, *flags).stdout
    spread = next(line for line in out.splitlines() if line.startswith("spread")).split()
    assert (spread[1], spread[-2:]) == ("30", ["6", "h"])
    assert "Assumed, not observed: all tickets open at the start; 2m of priming" in out
    assert "go by the estimate" not in out
    assert (shell.cwd / "night.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.csv"], "Cannot read missing.csv"),
        ([SAMPLE, "--sigma", "nan"], "--sigma"),
        ([SAMPLE, "--ttl", "0"], "ttl must be"),
        ([SAMPLE, "--gap-min", "5m"], "more than --gap-max"),
        ([SAMPLE, "--plot", "backlog.csv"], "must end in .png"),
        ([SAMPLE, "--plot", "nowhere/night.svg"], "Cannot write"),
        ([SAMPLE, "--from-log"], "takes no FILE"),
        (["--from-log", "--work", "1m"], "the log decides"),
        (["--since", "8h"], "goes with --from-log"),
    ],
)
def test_bad_input_names_its_cause(shell, words, cause):
    assert cause in shell.run("simulate", *words, expect=2).stderr


def test_a_parent_that_is_not_in_the_file_is_reported(shell):
    (shell.cwd / "b.csv").write_text("id,title,parent\nsearch,Epic,\nt,Task,Search\n")
    assert "Did you mean search?" in shell.run("simulate", "b.csv", expect=2).stderr


def test_the_two_models_times_are_explained_by_their_tickets_lengths(shell):
    (shell.cwd / "plan.md").write_text("## Beds\n- [ ] Dig\n")
    found, shown = shell.json("simulate", "plan.md"), shell.run("simulate", "plan.md").stdout
    works = (found["policies"]["spread"]["work"], found["contexts"]["auto"]["work"])
    here, above = (round(work / 60) for work in works)
    assert f"assumed to take {here} min; above, the measured ones took {above} min." in shown


def test_a_plan_is_worked_in_its_order_unless_told_otherwise(shell):
    (shell.cwd / "plan.md").write_text("## Beds\n1. [ ] Dig\n2. [ ] Rake\n3. [ ] Sow\n")

    def minutes(*flags):
        times = ["--work", "10m", "--sigma", 0, "--priming", "0s", "--runs", 1]
        found = shell.json("simulate", "plan.md", *times, *flags)
        assert found["estimate"]["makespan"] == found["policies"]["spread"]["makespan"]
        return round(found["estimate"]["makespan"] / 60, -1)

    assert (minutes(), minutes("--any-order"), minutes("--ignore-blockers")) == (30, 10, 10)


def test_the_flag_that_an_ambiguous_date_asks_for_settles_it(shell):
    (shell.cwd / "b.csv").write_text("id,title,created_at\nt,Task,01/02/2026\n")
    assert "--date-order day-first" in shell.run("simulate", "b.csv", expect=2).stderr
    assert shell.json("simulate", "b.csv", "--date-order", "day-first")["tickets"] == 1


def test_the_current_queue_is_simulated_with_its_own_settings_and_left_unchanged(real_queue):
    assert "nothing to simulate" in real_queue.shell.run("simulate", expect=2).stderr
    real_queue.epic("e", children=["r0", "r1", "r2"])
    real_queue.ship("r0", by="ada")
    real_queue.set(ttl=1000)
    before = real_queue.records()

    def cold_starts(*flags):
        found = real_queue.shell.json("simulate", "--agents", 1, *flags)
        return found["policies"]["spread"]["cold_starts"]

    assert (cold_starts(), cold_starts("--unfinished"), cold_starts("--ttl", "10m")) == (3, 2, 1)
    assert real_queue.records() == before


def test_the_current_queue_is_costed_by_what_its_own_attempts_measured(real_queue):
    real_queue.epic("e", children=[f"r{n}" for n in range(6)])
    measures = Measures(sent=5_000, cached=0, work=Phase(turns=1, output=1_000, took=7_000))
    for _ in range(5):
        real_queue.client("ada").complete(real_queue.next(by="ada"), measures=measures)
    found = real_queue.shell.json("simulate")
    assert (found["tickets"], found["estimate"]["tickets"]) == (6, 1)
    assert found["assumptions"]["shapes"] == "this queue's last 5 fresh starts"
    assert found["estimate"]["makespan"] == 7
    assert found["estimate"]["cost_usd"] == pytest.approx(5_000 * 3.75e-6 + 1_000 * 15e-6, 0.01)


def test_the_log_tells_what_a_longer_ttl_would_have_saved_last_night(real_queue):
    real_queue.epic("e", children=["r0", "r1", "r2"])
    assert "no completed ticket" in real_queue.shell.run("simulate", "--from-log", expect=2).stderr
    for _ in range(3):
        claim = real_queue.next(by="ada")
        real_queue.advance(minutes=20)
        real_queue.client("ada").complete(claim)
        real_queue.advance(minutes=12)

    same = real_queue.shell.json("simulate", "--from-log")
    assert same["actual"] == same["policies"]["spread"]
    assert same["actual"]["cold_starts"] == 3
    assert "Modelled cost of that work" in real_queue.shell.run("simulate", "--from-log").stdout
    longer = real_queue.shell.json("simulate", "--from-log", "--ttl", "15m")["policies"]["spread"]
    assert longer["cold_starts"] == 1
    assert longer["work"] == pytest.approx(same["actual"]["work"] - 2 * 450)
    assert real_queue.shell.json("simulate", "--from-log", "--since", "40m")["tickets"] == 1


def test_the_plot_has_a_dark_box_for_each_cold_start_and_a_colour_for_each_epic():
    workload = read(SAMPLE, 3)
    runs = {policy: simulate(workload, Settings(policy)) for policy in POLICIES}
    for panel, stints in zip(timelines([(workload, runs)]).axes, runs.values(), strict=True):
        fills = [tuple(fill[:3]) for fill in panel.collections[0].get_facecolors()]
        dark = [fill for fill in fills if max(fill) < 0.2]
        assert len(dark) == sum(stint.cold_start for stint in stints)
        assert len(set(fills) - set(dark)) == len(workload.epics)


@pytest.mark.filterwarnings("error")
def test_names_in_a_plot_stay_text(tmp_path):
    (tmp_path / "b.csv").write_text("id,title,parent\n$\\oops$ 検索,Epic,\nt,Task,$\\oops$ 検索\n")
    workload = read(tmp_path / "b.csv", 1)
    draw([(workload, {"spread": simulate(workload, Settings())})], tmp_path / "night.svg")
    assert "$\\oops$ 検索" in (tmp_path / "night.svg").read_text()


def test_a_plan_gets_an_estimate_that_follows_the_prices(shell):
    usual = shell.json("simulate", SAMPLE, "--runs", 10)
    low, high = usual["estimate"]["cost_usd_range"]
    assert low < usual["estimate"]["cost_usd"] == usual["contexts"]["auto"]["cost_usd"] < high
    dear = shell.json("simulate", SAMPLE, "--runs", 10, "--input-price", 6)
    assert dear["estimate"]["cost_usd"] == pytest.approx(2 * usual["estimate"]["cost_usd"], 1e-4)
    flags = ["--runs", 10, "--cache", "none", "--cache-read-price", "0.6", "--no-fork"]
    out = shell.run("simulate", SAMPLE, *flags).stdout
    assert "nothing stays cached between tickets" in out
    assert "input $3, cache read $0.6, cache write $3.75, output $15" in out
    assert "go by the estimate at the top" in out


def test_shapes_come_from_a_file_as_a_spreadsheet_saves_it(shell):
    columns = ("turns", "tokens", "output", "seconds")
    header = ",".join(f"{phase}_{name}" for phase in ("prime", "work") for name in columns)
    saved = f"\ufeff{header.title()},note\r\n0,0,0,0,1,500,200,90,x\r\n,,,\r\n"
    (shell.cwd / "s.csv").write_text(saved.replace(",", ";"))
    fresh = shell.json("simulate", SAMPLE, "--shapes", "s.csv", "--runs", 1)["contexts"]["fresh"]
    assert fresh["work"] == 30 * 90
    assert fresh["cost_usd"] == pytest.approx(30 * (1_000 + 5_000 + 1_000) * 3e-6)
    (shell.cwd / "s.csv").write_text(f"{header}\n0,0,0,0,1,many,200,90\n")
    error = shell.run("simulate", SAMPLE, "--shapes", "s.csv", expect=2).stderr
    assert "s.csv, line 2" in error
    assert "work_tokens" in error
