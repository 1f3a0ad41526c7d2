"""What a developer needs still works in the sandbox."""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.landing.checkout import Checkout


def test_toolchains_in_the_home_folder_and_in_tmp_run(machine):
    machine.program("kit-1/lib/real", "echo kit")
    machine.program("kit-1/bin/kit", 'exec "$(dirname "$0")/../lib/real"')
    (machine.home / "kit").symlink_to("kit-1")
    linked = machine.program(".local/share/tool/versions/2", "echo linked")
    (machine.home / ".local/bin").mkdir()
    (machine.home / ".local/bin/linked").symlink_to(linked)
    machine.program("../in-tmp", "echo in-tmp")
    for folder in (machine.home / "kit/bin", machine.home / ".local/bin", machine.folder):
        machine.put_on_path(folder)
    check = machine.program("checks/check.sh", "kit && linked && in-tmp && git st")

    machine.run("{ kit; linked; in-tmp; } > a.txt", verify=str(check))

    assert machine.repo.read("a.txt").split() == ["kit", "linked", "in-tmp"]


def test_caches_are_warps_own_and_outlast_a_command(machine):
    machine.environment["XDG_CACHE_HOME"] = str(machine.home / "caches")
    files = '~/.npm/x ~/.cargo/registry/x "$XDG_CACHE_HOME/x"'

    machine.run(f"ls {files} > a.txt; test ! -e /tmp/x", "--setup", f"touch {files} /tmp/x")

    assert not [name for name in (".npm", ".cargo", "caches") if (machine.home / name).exists()]


def test_a_build_folder_of_the_worktrees_own_is_writable(machine):
    machine.environment["CARGO_TARGET_DIR"] = str(machine.home / "target")

    machine.run('ls "$CARGO_TARGET_DIR" > a.txt', "--setup", 'mkdir -p "$CARGO_TARGET_DIR/built"')

    assert machine.repo.read("a.txt") == "built"


def test_an_agent_commits_and_what_lands_is_signed(machine):
    key = machine.home / ".ssh/id_dummy"
    key.parent.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    with (machine.home / ".gitconfig").open("a") as settings:
        settings.write(f"[commit]\ngpgSign = true\n[gpg]\nformat = ssh\n[user]\nsigningKey = {key}")
    machine.repo.hook("pre-commit", f"test ! -e {key}")

    machine.run("echo a > a.txt; git add a.txt; git commit -qm a; git stash list; git log -1")

    assert "BEGIN SSH SIGNATURE" in machine.repo.git("cat-file", "commit", "night")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
def test_git_lfs_works(machine):
    repo = machine.repo
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    agent = "rm old.bin; git checkout old.bin; cp old.bin new.bin; echo new >> new.bin; git add ."

    machine.run(agent, verify="grep -x old *.bin")

    assert repo.read("new.bin").startswith("version https://git-lfs")
    repo.git("checkout", "night")
    assert (repo.folder / "new.bin").read_text() == "old\nnew\n"


def test_submodules_work(machine):
    library = Checkout.create(machine.home / "library", {"lib.txt": "lib\n"})
    machine.repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "lib")
    machine.repo.git("commit", "-m", "Add a library")
    update = "git submodule update --init && git -C lib log -1"

    machine.run(f"{update}; cp lib/lib.txt a.txt", "--setup", update, verify="cat lib/lib.txt")

    assert machine.repo.read("a.txt") == "lib"


def test_warp_add_splits_a_ticket(machine):
    split = """
        first=$(warp add First --parent a --body one)
        warp add Second --parent a --after "$first"
        ! warp add Urgent --priority 0"""

    machine.run(split, "--max-tickets", "1")

    tickets = {each["title"]: each for each in json.loads(machine.warp("list", "--json"))}
    assert machine.show()["attempts"][0]["outcome"] == "split"
    assert set(tickets) == {"Epic", "Do a", "First", "Second"}
    assert tickets["First"]["parent_id"] == "a"
    assert machine.show(tickets["Second"]["id"])["after"] == [tickets["First"]["id"]]


def test_warp_add_files_any_other_ticket_as_a_follow_up(machine):
    machine.run("touch a; warp add Later")

    [later] = [it for it in json.loads(machine.warp("list", "--json")) if it["title"] == "Later"]
    assert later["status"] == "blocked"


@pytest.mark.parametrize(
    ("command", "outcome", "field"),
    [
        ("warp ask Said", "asked", "question"),
        ("touch a; warp complete --note Said; exit 1", "done", "note"),
        ("warp release --failed --reason Said", "failed", "reason"),
    ],
)
def test_an_agent_speaks_for_its_own_ticket_and_no_other(machine, command, outcome, field):
    others = "warp complete e || warp close e || warp pause || true"

    machine.run(f"{others}; {command}", expect=None)

    [attempt] = machine.show()["attempts"]
    assert (attempt["outcome"], attempt[field]) == (outcome, "Said")
    assert "speak only for a" in machine.logs()
    assert machine.logs().count("cannot be reached from inside the sandbox") == 2


def test_warp_mcp_offers_what_works_even_with_no_variables(machine):
    client = """
import json, shutil, subprocess
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
server = subprocess.Popen([shutil.which("warp"), "mcp"], env={}, text=True, **pipes)
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
    return "id" in message and json.loads(server.stdout.readline())["result"]
who = {"protocolVersion": "2025-06-18", "capabilities": {}}
who["clientInfo"] = {"name": "test", "version": "1"}
send(id=1, method="initialize", params=who)
send(method="notifications/initialized")
names = " ".join(tool["name"] for tool in send(id=2, method="tools/list")["tools"])
send(id=3, method="tools/call", params={"name": "ask", "arguments": {"id": "a", "question": names}})
"""

    machine.run(f"python -c {shlex.quote(client)}", expect=None)

    assert machine.show()["attempts"][0]["question"] == "add ask complete release"


def test_a_program_that_cannot_start_charges_no_ticket(machine):
    (agent := machine.program("agent", "")).write_text("#!/nonesuch\n")

    said = machine.warp("run", "--until-empty", "--sandbox", "on", "--", agent, expect=1)

    assert "check its #! line" in said
    assert [each["outcome"] for each in machine.show()["attempts"]] == ["returned"]


def test_a_hook_that_is_a_link_into_the_home_folder_is_not_skipped(machine):
    scan = machine.program("tools/scan.sh", "echo The scan refuses it; exit 1")
    hook = machine.program("dotfiles/pre-commit", f"exec {scan}")
    (machine.repo.folder / ".git/hooks/pre-commit").symlink_to(hook)

    machine.run("echo a > a.txt", expect=1)

    assert "The scan refuses it" in machine.show()["attempts"][0]["output"]


def test_a_filter_in_the_home_folder_works_for_an_agents_git(machine):
    upper = machine.program("dotfiles/upper.sh", "tr a-z A-Z")
    machine.repo.git("config", "filter.upper.clean", str(upper))
    machine.repo.commit({".gitattributes": "*.txt filter=upper\n"})

    machine.run("echo a > a.txt; git add a.txt; git show :a.txt > staged")

    assert machine.repo.read("staged") == "A"


def test_a_tickets_own_check_may_be_a_script_in_the_home_folder(machine):
    check = machine.program("checks/a.sh", "test -e a.txt")
    machine.client.edit("a", check=str(check))

    machine.run("echo a > a.txt")

    assert machine.repo.landed() == ["a"]
