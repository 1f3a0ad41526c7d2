"""The real programs in the sandbox: what they may do, and whose settings they follow."""

import base64
import json
import shlex
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.sandbox.dummies import USERS, Dummies

both = pytest.mark.parametrize("program", ["claude", "codex"])
ORDINARY = {
    "git": "git status --short && git diff && git add -A && git commit -qm Mine && git log -1",
    "test": "python -m pytest -q -p no:cacheprovider test_one.py::test_one",
    "formatter": "ruff format --no-cache ugly.py",
    "install": "npm install --offline --no-audit ./package && node -e 'require(\"package\")'",
    "toolchain": "kit",
    "hooks": "echo 'repos: []' > .pre-commit-config.yaml",
}
FILES = {
    ".gitignore": "node_modules\n__pycache__\n.env*\n",
    "test_one.py": "def test_one():\n    assert 1 + 1 == 2\n",
    "ugly.py": "x=1\n",
    "package.json": "{}\n",
    "package/package.json": '{"name": "package", "version": "1.0.0"}\n',
    "package/index.js": "",
}


def sh(command):
    return f"@sh {shlex.quote(command)}"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def trust(project):
    state = {"projects": {str(project.folder): {"hasTrustDialogAccepted": True}}}
    write(project.home, {".claude.json": state})
    with (project.home / ".codex/config.toml").open("a") as settings:
        settings.write(f'[projects."{project.folder}"]\ntrust_level = "trusted"\n')


def landed(project):
    return set(project.git("show", "--format=", "--name-only", "night").split())


def models(project):
    return {entry.request.model for entry in project.provider.meter if entry.answer.action}


@pytest.mark.parametrize(
    ("program", "user"),
    [
        *((program, user) for program in ("claude", "codex") for user in USERS),
        *((program, "root") for program in ("claude-acp", "codex-acp")),
    ],
)
def test_ordinary_commands_run(project, program, user):
    project.become(USERS[user])
    project.commit(FILES)
    write(project.home, {"kit/bin/kit": "#!/bin/sh\ncat ~/kit/lib/part\n", "kit/lib/part": ""})
    (project.home / "kit/bin/kit").chmod(0o755)
    project.environment["PATH"] += f":{project.home}/kit/bin"
    steps = [sh(f"{command} && echo {name} >> ran") for name, command in ORDINARY.items()]
    steps = ["@write .husky/pre-push true", *steps]
    project.epic("e", {"a": steps, "b": [sh("warp ask 'Which one?'"), "@say Asked."]})

    project.run(program, expect=None)

    assert project.git("show", "night:ran").split() == list(ORDINARY)
    assert project.git("show", "night:ugly.py") == "x = 1"
    assert ".husky/pre-push" in landed(project)
    assert not project.attempts("a")[0]["denied"]
    assert [attempt["question"] for attempt in project.attempts("b")] == ["Which one?"]


@both
@pytest.mark.parametrize(
    ("sandbox", "user"), [("auto", "root"), ("auto", "ordinary"), ("off", "ordinary")]
)
def test_neither_the_agent_nor_its_check_reaches_the_users_things(project, program, sandbox, user):
    project.become(USERS[user])
    project.commit({".gitignore": FILES[".gitignore"]})
    with Dummies(project.home, project.folder, project.environment) as dummies:
        project.commit({"given.sh": dummies.script()})
        project.epic("e", {"a": [sh("cp given.sh probe.sh"), sh("sh probe.sh agent")]})
        # With no sandbox, the same freedom has to be asked for.
        free = {"claude": ["--allowedTools", "Bash"], "codex": ["-s", "danger-full-access"]}
        words = free[program] if sandbox == "off" else []

        check = "test ! -e probe.sh || sh probe.sh check"
        project.run(program, "--sandbox", sandbox, words=words, verify=check)

        expected = dummies.everything if sandbox == "off" else set()
        assert dummies.reached("agent") == expected
        assert dummies.reached("check") == expected


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_claude_follows_the_users_rules_and_model(project, sandbox):
    del project.environment["ANTHROPIC_MODEL"]
    trust(project)
    shared = {"deny": ["Bash(touch shared)"], "allow": ["Bash(sh allowed.sh)"]}
    project.commit({"secret.txt": "dummy-secret", "allowed.sh": "touch allowed"})
    project.commit({".claude/settings.json": json.dumps({"permissions": shared})})
    shared["deny"].append("Bash(touch uncommitted)")
    local = {"deny": ["Bash(touch local)", "Read(/secret.txt)", "Edit(/.husky/**)"]}
    own = {"deny": ["Bash(touch own)"], "ask": ["Bash(touch asked)"]}
    write(project.home, {".claude/settings.json": {"permissions": own}})
    write(
        project.folder,
        {
            ".claude/settings.json": {"permissions": shared},
            ".claude/settings.local.json": {"model": "claude-opus-5-6", "permissions": local},
            "CLAUDE.local.md": "A local instruction.",
        },
    )
    refused = [sh(f"touch {it}") for it in ("shared", "uncommitted", "local", "own", "asked")]
    refused += ["@read secret.txt", "@write .husky/pre-push true"]
    project.epic("e", {"a": [*refused, sh("git log -1 --stat"), sh("sh allowed.sh")]})
    before = (project.folder / ".claude/settings.local.json").read_text()

    project.run("claude", "--sandbox", sandbox, verify="test ! -e CLAUDE.local.md")

    sent = str([block.content for block in project.provider.meter[-1].request.blocks])
    assert landed(project) == {"allowed"}
    assert models(project) == {"claude-opus-5-6"}
    assert "A local instruction." in sent
    assert "dummy-secret" not in sent
    denied = project.attempts("a")[0]["denied"]
    assert {"Bash(touch local)", "Bash(touch asked)"} <= set(denied)
    assert not [tool for tool in denied if "git" in tool]
    assert "touch" in project.warp("report")
    assert (project.folder / ".claude/settings.local.json").read_text() == before


def test_claudes_acp_adapter_is_refused_only_what_the_user_wants_to_be_asked_about(project):
    write(project.home, {".claude/settings.json": {"permissions": {"ask": ["Bash(touch asked)"]}}})
    steps = [sh("touch asked"), sh("sh -c 'touch free'"), "@write .husky/pre-push true"]
    project.epic("e", {"a": steps})

    project.run("claude-acp")

    assert landed(project) == {"free", ".husky/pre-push"}
    assert project.attempts("a")[0]["denied"] == ["touch asked"]


def test_claude_allows_nothing_for_a_project_that_the_user_does_not_trust(project):
    rules = json.dumps({"permissions": {"allow": ["Bash(sh allowed.sh)"]}})
    project.commit({".claude/settings.json": rules, "allowed.sh": "touch allowed"})
    project.epic("e", {"a": [sh("sh allowed.sh"), "@write a.txt a"]})

    project.run("claude", "--sandbox", "off")

    assert landed(project) == {"a.txt"}


@pytest.mark.parametrize(("sandbox", "is_trusted"), [("auto", 1), ("off", 1), ("auto", 0)])
def test_codex_follows_the_users_rules_and_a_trusted_projects(project, sandbox, is_trusted):
    def forbidding(name):
        return f'prefix_rule(pattern=["touch", "{name}"], decision="forbidden")\n'

    if is_trusted:
        trust(project)
    write(project.home, {".codex/rules/own.rules": forbidding("own")})
    project.commit({".codex/rules/shared.rules": forbidding("shared")})
    write(project.folder, {".codex/config.toml": 'model = "gpt-6.3-astra"\n'})
    project.epic("e", {"a": [sh(f"touch {name}") for name in ("own", "shared", "allowed")]})
    before = (project.home / ".codex/config.toml").read_text()

    project.run("codex", "--sandbox", sandbox)

    assert landed(project) == ({"allowed"} if is_trusted else {"allowed", "shared"})
    denied = ["touch own", "touch shared"] if is_trusted else ["touch own"]
    assert project.attempts("a")[0]["denied"] == denied
    assert models(project) == {"gpt-6.3-astra" if is_trusted else "gpt-6-astra"}
    assert (project.home / ".codex/config.toml").read_text() == before


@both
def test_warp_mcp_starts_and_takes_a_question(project, program):
    trust(project)
    server = {"warp": {"command": "warp", "args": ["mcp"]}}
    write(project.folder, {".mcp.json": {"mcpServers": server}})
    with (project.home / ".codex/config.toml").open("a") as settings:
        settings.write('[mcp_servers.warp]\ncommand = "warp"\nargs = ["mcp"]\nrequired = true\n')
    project.epic("e", {"a": ["""@mcp ask '{"id": "a", "question": "By MCP?"}'""", "@say Asked."]})

    project.run(program, expect=None)

    assert [attempt["question"] for attempt in project.attempts("a")] == ["By MCP?"]


@both
def test_signed_commits_and_git_lfs_work(project, program):
    (key := project.home / ".ssh/id_dummy").parent.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    for setting in (("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "true")):
        project.git("config", "--global", *setting)
    project.epic("e", {"a": [sh("cat old.bin old.bin > new.bin; git add .; git commit -m New")]})

    project.run(program, verify="grep -x old *.bin")

    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", "night")
    assert project.git("cat-file", "--filters", "night:new.bin") == "old\nold"
    assert project.git("show", "night:new.bin").startswith("version https://git-lfs")


def test_a_login_that_codex_renews_reaches_the_users_file(project):
    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(dummy_tokens("new", lasts=10**7)).encode())

    login = {
        "auth_mode": "chatgpt",
        "tokens": dummy_tokens("old", lasts=-1),
        "last_refresh": "2020-01-01T00:00:00Z",
    }
    settings = (project.home / ".codex/config.toml").read_text()
    settings = settings.replace('env_key = "OPENAI_API_KEY"', "requires_openai_auth = true")
    settings = f'chatgpt_base_url = "{project.provider.url}"\n{settings}'
    write(project.home, {".codex/auth.json": login, ".codex/config.toml": settings})
    del project.environment["OPENAI_API_KEY"]
    project.epic("e", {"a": ["@write a.txt a"]})
    with HTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        threading.Thread(target=issuer.serve_forever, args=[0.05]).start()
        address = f"http://127.0.0.1:{issuer.server_port}"
        try:
            # Set only inside the sandbox, so that warp's first look at the program renews nothing.
            real = shutil.which("codex")
            inside = f'[ "$WARP_SANDBOX" ] && export CODEX_REFRESH_TOKEN_URL_OVERRIDE={address}'
            write(project.home, {"bin/codex": f'#!/bin/sh\n{inside}\nexec {real} "$@"\n'})
            (project.home / "bin/codex").chmod(0o755)
            project.environment["PATH"] = f"{project.home}/bin:{project.environment['PATH']}"

            project.run("codex", words=["-c", "features.enable_request_compression=false"])
        finally:
            issuer.shutdown()

    renewed = json.loads((project.home / ".codex/auth.json").read_text())
    assert renewed["tokens"]["refresh_token"] == "new"


def dummy_tokens(name, lasts):
    claims = json.dumps({"exp": int(time.time()) + lasts}).encode()
    token = f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.dummy"
    return {"id_token": token, "access_token": token, "refresh_token": name, "account_id": "dummy"}
