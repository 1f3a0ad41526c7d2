"""The files in which package managers pin versions. Only their own tools can merge them."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

_NAMES = (
    # Cargo, Bundler, Composer, Poetry, uv, PDM, Pipenv, pixi, Yarn, Bun, Deno, CocoaPods, pub, Mix,
    # rebar, Nix, Conan, Helm, Paket, renv, Shards and many more
    "*.lock",
    "*.lock.json",  # NuGet, Jsonnet
    "*.lock.hcl",  # Terraform
    "*.lock.yaml",
    "*-lock.json",  # npm, Dev Containers
    "*-lock.yaml",  # pnpm
    "*-lock.yml",  # conda-lock
    "*.lockb",  # Bun
    "*.lockfile",  # Gradle
    "*.locked",  # opam
    "*_install.json",  # Bazel's Maven rules
    "npm-shrinkwrap.json",
    "shrinkwrap.yaml",
    "pylock.toml",
    "pylock.*.toml",
    "go.sum",
    "go.work.sum",
    "Package.resolved",  # Swift
    "Cartfile.resolved",
    "cabal.project.freeze",
    "cpanfile.snapshot",
    "dub.selections.json",
    "Manifest.toml",  # Julia
    "Manifest-v*.toml",
    "JuliaManifest.toml",
    "manifest.toml",  # Gleam
    "lake-manifest.json",  # Lean
    "lock.json",
    "lockfile.json",
)


def is_lock_file(path: str) -> bool:
    name = PurePosixPath(path).name
    return any(fnmatchcase(name, pattern) for pattern in _NAMES)
