"""Commands get the worktree's code and build folders, whatever the user's shell points to."""

import json
import os
import subprocess
import sys

import pytest

from dispatcher.git.repository import Repository
from dispatcher.run.sandbox.bubblewrap import working_bubblewrap
from dispatcher.run.surroundings import build_folders, python_packages
from dispatcher.run.surroundings.checkout_paths import repointed
from dispatcher.run.surroundings.python_layer import PythonLayer, UsersPython
from events.errors import BadInput
from tests.landing.night import LOG, together

FINDER = """import importlib.util, sys
MAPPING = {{'till': '{code}/till'}}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""
EDITABLE = {
    "a path": {"till.pth": "{code}\n"},
    "a relative path": {"easy-install.pth": "{relative}\n"},
    "a path through a link": {"till.pth": "{linked}"},
    "a finder": {"till.pth": "import __editable___till", "__editable___till.py": FINDER},
    "a link": {},
}
SITE = 'site=$(python -c "import site; print(site.getsitepackages()[0])")'


def make_environment(prefix):
    """With a program `check`, as an installer writes one."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    script, python = prefix / "bin/check", prefix / "bin/python"
    start = f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''" if " " in str(prefix) else ""
    script.write_text(f"{start or f'#!{python}'}\nimport till; print(till.__file__)\n")
    script.chmod(0o755)
    return next(prefix.glob("lib/*/site-packages"))


def install(site, name, requires=(), source=None):
    (info := site / f"{name}-1.dist-info").mkdir(parents=True)
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n{needs}")
    (info / "RECORD").write_text(f"{info.name}/METADATA,,\n" + f"{name}.py,,\n" * (not source))
    if source:
        (info / "direct_url.json").write_text(json.dumps({"url": source.as_uri()}))
    else:
        (site / f"{name}.py").touch()


@pytest.fixture
def site(night, repo, monkeypatch):
    """Of an activated environment in the checkout, with an editable install of it."""
    repo.commit({"src/till/__init__.py": "", ".gitignore": ".venv\n__pycache__\n"})
    site = make_environment(prefix := repo.folder / ".venv")
    (site / "till.pth").write_text(str(repo.folder / "src"))
    monkeypatch.setenv("VIRTUAL_ENV", str(prefix))
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    return site


@pytest.mark.parametrize("place", ["checkout/.venv", "my env"])
@pytest.mark.parametrize("kind", EDITABLE)
def test_each_kind_of_editable_install_leads_to_the_worktree(tmp_path, kind, place):
    checkout, worktree = tmp_path / "checkout", tmp_path / "0"
    for folder in (checkout, worktree):
        (folder / "src/till").mkdir(parents=True)
        (folder / "src/till/__init__.py").touch()
    (tmp_path / "linked").symlink_to(code := checkout / "src")
    site = make_environment(tmp_path / place)
    ways = {"code": code, "linked": tmp_path / "linked", "relative": os.path.relpath(code, site)}
    for name, text in EDITABLE[kind].items():
        (site / name).write_text(text.format(**ways))
    if not EDITABLE[kind]:
        (site / "till").symlink_to(code / "till")
    path = f"{tmp_path / place / 'bin'}:/usr/bin:/bin"
    (tmp_path / "0.env").mkdir()
    layer = PythonLayer(UsersPython.find({"PATH": path}), checkout, worktree, tmp_path / "0.env")
    layer.make()

    def imported(script, path):
        said = subprocess.check_output(script, shell=True, env={"PATH": path}, text=True)
        return os.path.realpath(said.strip())

    assert imported("check", path) == f"{code}/till/__init__.py"
    for script in ("check", 'python "$(command -v check)"'):
        assert imported(script, layer.on_path(path)) == f"{worktree}/src/till/__init__.py"


def test_broken_code_does_not_land_on_the_users_editable_install(night, repo, site):
    night.add("1")
    agent = f'{LOG}; check >> "$HERE/imported"; echo "not Python" > src/till/__init__.py'
    night.run(f"{agent}; echo ')' >> src/till/__init__.py", verify="check", repairs=0)
    assert repo.landed() == []
    assert night.lines("imported") == [f"{night.worktrees()[0]}/src/till/__init__.py"]


def test_installs_stay_out_of_the_users_environment_and_an_agents_out_of_checks(night, repo, site):
    night.add("1")
    before = sorted(os.listdir(site))
    agent = f'{SITE}; touch "$site/by_agent.py"; python -c "import by_agent" && touch done'
    verify = 'python -c "import by_setup" && ! python -c "import by_agent"'
    assert night.run(agent, setup=f'{SITE}; touch "$site/by_setup.py"', verify=verify, repairs=0).ok
    assert sorted(os.listdir(site)) == before


def test_the_worktrees_environment_works_in_the_sandbox(night, repo, site):
    try:
        working_bubblewrap()
    except BadInput as error:
        pytest.skip(error.message)
    night.add("1")
    setup = f'{SITE}; touch "$site/by_setup.py"'
    verify = 'python -c "import by_setup" && [ "$(check)" = "$PWD/src/till/__init__.py" ]'
    assert night.run(f"{verify} && touch done", setup=setup, verify=verify, sandbox="on").ok


def test_an_environment_that_setup_makes_in_the_same_place_is_the_active_one(night, repo, site):
    verify = (
        '[ "$VIRTUAL_ENV" = "$PWD/.venv" ] && [ "$(command -v python)" = "$PWD/.venv/bin/python" ]'
    )
    assert night.run(setup="python -m venv --without-pip .venv", verify=verify).ok


def test_what_the_user_installs_by_day_is_there_at_night(night, site):
    assert night.run(verify="check").ok
    install(site, "pad")
    assert night.run(verify="python -c 'import pad'", retries=0).ok


def test_a_dependency_that_the_project_drops_is_gone_though_the_user_has_it(night, repo, site):
    install(site, "till", ["pad"], source=repo.folder)
    install(site, "pad")
    repo.commit({"requirements.txt": "Requires-Dist: pad\n"})
    setup = f"""{SITE}; mkdir "$site/till-1.dist-info"
        {{ echo Name: till; cat requirements.txt; }} > "$site/till-1.dist-info/METADATA" """
    night.add("1")
    night.run(": > requirements.txt", setup=setup, verify="python -c 'import pad'", repairs=0)
    assert "No module named 'pad'" in night.attempts("1")[0].output


@pytest.mark.parametrize(
    ("edit", "lands"),
    [
        ("echo other > requirements.txt", False),
        ("sed -i 's/^/# /' requirements.txt", False),
        ("rm requirements.txt", False),
        ("echo 'pad>=2' > requirements.txt", True),
        ("rm requirements.txt; echo 'dependencies = [\"pad\"]' > pyproject.toml", True),
    ],
)
def test_a_dropped_requirement_is_gone_though_the_user_has_it(night, repo, site, edit, lands):
    install(site, "pad")
    repo.commit({"requirements.txt": "\ufeffPad[wide]==1  # for the till\r\n"})
    repo.git("config", "grep.lineNumber", "true")
    night.add("1")
    night.run(edit, setup="true", verify="python -c 'import pad'", repairs=0)
    assert repo.landed() == ["1"] * lands
    assert ("No module named 'pad'" in night.attempts("1")[0].output) != lands


def test_the_set_up_installs_a_dropped_requirement_that_it_still_wants(night, repo, site):
    install(site, "pad")
    repo.commit({"requirements.txt": "pad\n"})
    setup = f"""{SITE}; python -c 'import pad' || touch "$site/pad.py" """
    night.add("1")
    night.run("mv requirements.txt deps", setup=setup, verify="python -c 'import pad'", repairs=0)
    assert repo.landed() == ["1"]


def test_only_what_nothing_else_needs_is_orphaned(tmp_path):
    install(tmp_path, "web-kit", ["speed", "shared", "pinned"])
    install(tmp_path, "tester", ["shared"])
    for name in ("speed", "shared", "pinned"):
        install(tmp_path, name)
    requirements = python_packages.Requirements.compare("Web_Kit\npinned==1\n", "pinned==1\n")
    gone = python_packages.orphaned(python_packages.packages_in([tmp_path]), requirements)
    assert gone == {"web-kit", "speed"}


def test_only_what_nothing_else_needs_is_superseded(tmp_path):
    users, own = tmp_path / "users", tmp_path / "own"
    install(users, "till", ["Web_Kit[fast]>=1", "shared", "moved"], source=tmp_path / "checkout")
    install(users, "web-kit", ['speed; extra == "fast"', 'tester; extra == "dev"'])
    install(users, "tester", ["shared", 'web-kit; extra == "dev"'])
    for name in ("speed", "shared", "moved"):
        install(users, name)
    install(own, "till", ['moved; extra == "more"'])
    packages = (python_packages.packages_in([site]) for site in (users, own))
    gone = python_packages.superseded(*packages, tmp_path / "checkout")
    assert gone == {"till", "web-kit", "speed"}


@pytest.mark.parametrize(
    ("name", "users", "expected"),
    [
        ("PYTHONPATH", "{c}:/usr/lib:{c}/src/", "{w}:/usr/lib:{w}/src"),
        ("PYTHONPATH", "{link}/src", "{w}/src"),
        ("NODE_PATH", "{c}/node_modules", "{w}/node_modules:{c}/node_modules"),
        ("PATH", "/bin:{c}/src", "/bin:{w}/src"),
        ("PATH", "{c}/bin", "{w}/bin:{c}/bin"),  # it holds a program that is not committed
        ("NODE_OPTIONS", "--require {c}/src/a --x={c}/key", "--require {w}/src/a --x={c}/key"),
        ("CFLAGS", "-I{c}/src -I{c}2/src", "-I{w}/src -I{c}2/src"),
        ("BUNDLE_GEMFILE", "{c}/src/a", "{w}/src/a"),
        ("MY_CHECKOUT", "{c}", "{c}"),
    ],
)
def test_variables_that_lead_into_the_checkout(repo, tmp_path, name, users, expected):
    repo.commit({"src/a": "", "bin/a": ""})
    repo.write({"key": "", "bin/built": ""})
    (tmp_path / "link").symlink_to(repo.folder)
    places = {"c": repo.folder, "w": tmp_path / "0", "link": tmp_path / "link"}
    environment = {name: users.format(**places)}
    changed = repointed(environment, Repository(repo.folder), places["w"])
    assert (environment | changed)[name] == expected.format(**places)


def test_jobs_share_no_build_folder(night, monkeypatch, tmp_path):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "target"))
    night.add("1", "2")
    build = 'echo "$CARGO_TARGET_DIR" >> "$HERE/folders"'
    assert night.run(f"{together(2)}; {build}; touch $WARP_TICKET", jobs=2, verify=build).ok
    assert set(night.lines("folders")) == {f"{it}.env/cargo_target_dir" for it in night.worktrees()}


@pytest.mark.parametrize(
    ("file", "value", "is_shared"),
    [
        ("cargo/config.toml", '"target"', True),
        ("0/.cargo/config.toml", '"out"', False),
        ("0/.cargo/config.toml", '"../out"', True),
        ("0/.cargo/config", '"/var/cache/target"', True),
        ("cargo/config.toml", "not TOML", False),
    ],
)
def test_cargos_settings_can_name_a_shared_folder(tmp_path, file, value, is_shared):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"[build]\ntarget-dir = {value}\n")
    environment = {"CARGO_HOME": str(tmp_path / "cargo"), "DUNE_BUILD_DIR": "_build"}
    shared = build_folders.shared(environment, tmp_path / "0", tmp_path / "0")
    assert shared == ({"CARGO_TARGET_DIR"} if is_shared else set())
