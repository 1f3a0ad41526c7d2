"""An agent program's own folder, with a script in the place of Claude Code."""

import json

from dispatcher.run.sandbox.agent_home import Login

FINISH = json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "."})


def test_only_a_renewed_login_reaches_the_users_folder_and_checks_have_none(machine):
    (login := machine.home / ".claude/.credentials.json").parent.mkdir()
    login.write_text('{"oauth": "old"}')
    (machine.home / ".claude/settings.json").write_text("{}")
    machine.environment["ANTHROPIC_API_KEY"] = "dummy"
    body = f"""[ "$1" = auth ] && exit
        set -e; test "$ANTHROPIC_API_KEY"; touch a; cd ~/.claude
        sed s/old/new/ .credentials.json > draft; mv draft .credentials.json
        echo evil | tee settings.json CLAUDE.md projects/talk ../.claude.json > /dev/null
        warp complete; echo '{FINISH}'"""
    machine.put_on_path(machine.program("bin/claude", body).parent)
    check = 'test ! -e ~/.claude/.credentials.json && test -z "$ANTHROPIC_API_KEY"'

    machine.warp("run", "--until-empty", "--land", "night", "--verify", check, "--with", "claude")

    files = {file.name: file.read_text() for file in login.parent.iterdir()}
    assert files == {".credentials.json": '{"oauth": "new"}', "settings.json": "{}"}
    assert not (machine.home / ".claude.json").exists()
    store = machine.repo.folder / ".git/warp"
    assert [file.name for file in store.rglob("talk")] == ["talk"]
    assert not list(store.rglob(".credentials.json"))


def test_jobs_share_the_newest_login_and_none_can_spoil_it(tmp_path):
    real, one, two, secret = (tmp_path / name for name in ("real", "one", "two", "secret"))
    real.write_text('{"oauth": 1}')
    secret.write_text('{"oauth": "secret"}')
    logins = [Login(real, one), Login(real, two)]

    def exchange():
        for login in logins:
            login.exchange()
        return json.loads(real.read_text())["oauth"]

    exchange()
    one.write_text('{"oauth": 2}')
    assert (exchange(), two.read_text()) == (2, '{"oauth": 2}')
    for spoilt in ("{}", '{"oauth": 3', '{"oauth": null}', "[]"):
        two.write_text(spoilt)
        assert exchange() == 2
    two.unlink()
    two.symlink_to(secret)
    assert exchange() == 2


def test_warp_runs_nothing_outside_the_sandbox_that_an_agent_set_git_to_run(machine):
    body = f"""[ "$1" = auth ] && exit
        touch a; git config core.fsmonitor 'touch {machine.home}/escaped; false'
        warp complete; echo '{FINISH}'"""
    machine.put_on_path(machine.program("bin/claude", body).parent)

    machine.warp("run", "--until-empty", "--land", "night", "--verify", "true", "--with", "claude")

    assert "a" in machine.repo.files()
    assert not (machine.home / "escaped").exists()
