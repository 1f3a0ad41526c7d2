"""What a developer's tools need of the home folder: their programs, settings and caches."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

USUAL_FOLDERS = """
    .pyenv .local/lib .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/python
    .local/share/uv/tools .local/share/pypoetry/venv .rye/py .pixi/envs .conda/envs
    .nvm .volta .fnm .local/share/fnm .nodenv .bun/bin .deno/bin .cache/ms-playwright
    .rustup .cargo/bin .cargo/env go/bin sdk .goenv .sdkman .jdks .jenv .konan Android/Sdk
    .rbenv .rvm .rubies .gem/ruby .local/share/gem/ruby .dotnet/tools
    .asdf .tool-versions .local/share/mise .nix-profile .ghcup .opam .juliaup
""".split()  # noqa: SIM905
SETTINGS = """
    .npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .condarc
    .config/pypoetry/config.toml .cargo/config.toml .cargo/config .config/go/env .gemrc
    .gradle/gradle.properties .config/mise/config.toml .config/git/ignore .config/git/attributes
""".split()  # noqa: SIM905
"""They name mirrors and proxies, and may hold credentials among those."""

_PLACES = """
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH NODE_PATH NVM_DIR RUSTUP_HOME GOROOT JAVA_HOME
    ANDROID_HOME DOTNET_ROOT GEM_HOME ASDF_DATA_DIR MISE_DATA_DIR LD_LIBRARY_PATH
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT
""".split()  # noqa: SIM905
_SETTINGS_VARIABLES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG")

CACHES = """
    .npm .yarn/berry .local/share/pnpm/store .bun/install/cache .local/share/uv/python
    .local/share/virtualenvs .local/share/hatch .cargo/registry .cargo/git go/pkg
    .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .ivy2 .nuget/packages
""".split()  # noqa: SIM905
"""Those of the home folder that XDG_CACHE_HOME does not move."""
CACHE_LOCKS = (".cargo/.package-cache", ".cargo/.package-cache-mutate")
CACHE_VARIABLES = """
    XDG_CACHE_HOME PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR PRE_COMMIT_HOME NPM_CONFIG_CACHE
    npm_config_cache YARN_CACHE_FOLDER CARGO_HOME GOPATH GOCACHE GOMODCACHE GRADLE_USER_HOME
    NUGET_PACKAGES CCACHE_DIR SCCACHE_DIR
""".split()  # noqa: SIM905
"""Each would lead a tool to the user's own cache, which is out of reach."""

_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
_SIGNS_OF_AN_INSTALLATION = ("lib", "lib64", "libexec", "share", "pkg", "pyvenv.cfg")


def settings_files(home: Path, environment: Mapping[str, str]) -> dict[Path, Path]:
    """Each file, by the path at which a tool will look for it."""
    named = (Path(environment[name]) for name in _SETTINGS_VARIABLES if environment.get(name))
    files = {file: file for file in (*(home / name for name in SETTINGS), *named)}
    if cargo := environment.get("CARGO_HOME"):
        files[home / ".cargo/config.toml"] = Path(cargo, "config.toml")
    return files


class Toolchains:
    """`is_shared` says whether a folder holds more than one tool's files, as a home folder does."""

    def __init__(self, is_shared: Callable[[Path], bool]) -> None:
        self._is_shared = is_shared
        self._seen: set[Path] = set()

    def of_the_user(self, home: Path, environment: Mapping[str, str]) -> Iterator[Path]:
        places = [path for name in _PLACES for path in _paths(environment.get(name, ""))]
        places += [home / name for name in USUAL_FOLDERS] + list(_of_warp())
        yield from (path for path in places if path.exists() and not self._is_shared(path))
        environments = [Path(environment.get("VIRTUAL_ENV") or sys.prefix), Path(sys.prefix)]
        for folder in (*_paths(environment.get("PATH", "")), *(it / "bin" for it in environments)):
            yield from self._of_folder(folder)

    def of_program(self, file: Path) -> Iterator[Path]:
        """The program, and what was installed with it."""
        yield file
        real = file.resolve()
        if self._installation(real.parent) or file.is_symlink():
            yield from self._of_folder(real.parent, only=[real])

    def _of_folder(self, folder: Path, only: Iterable[Path] | None = None) -> Iterator[Path]:
        if folder in self._seen or not os.path.isdir(folder):
            return
        if self._is_shared(folder):
            yield from only or filter(is_program, _entries(folder))
            return
        self._seen.add(folder)
        yield from filter(None, (folder, self._installation(folder.resolve())))
        for link in filter(is_program, _entries(folder, only_links=True)):
            if not os.path.realpath(link).startswith(("/usr/", f"{folder}/")):
                yield from self.of_program(link)

    def _installation(self, folder: Path) -> Path | None:
        if "node_modules" in folder.parts:
            return Path(*folder.parts[: folder.parts.index("node_modules") + 1])
        above = folder.parent
        is_one = any(os.path.exists(above / name) for name in _SIGNS_OF_AN_INSTALLATION)
        is_one &= folder.name in _PROGRAM_FOLDERS and not self._is_shared(above)
        return above if is_one else None


def is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _entries(folder: Path, only_links: bool = False) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [Path(each) for each in entries if each.is_symlink() or not only_links]
    return []


def _paths(listed: str) -> list[Path]:
    return [Path(each) for each in listed.split(os.pathsep) if os.path.isabs(each)]


def _of_warp() -> Iterator[Path]:
    """So that `warp ask` runs, also from an editable install."""
    yield from map(Path, (sys.prefix, sys.base_prefix))
    for spec in map(find_spec, ("dispatcher", "events", "projections")):
        yield from map(Path, spec.submodule_search_locations or () if spec else ())
