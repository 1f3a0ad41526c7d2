"""The usual layout of each language's projects. Names are globs, with a space between them."""

from msgspec import Struct


class Language(Struct, frozen=True, kw_only=True):
    name: str
    sources: str
    tests: str = ""
    test_support: str = ""
    """Test files that hold no tests."""
    test_folders: str = ""
    runner_settings: str = ""
    """A name with a slash is the end of a path."""
    manifests: str = ""
    build_files: str = ""
    failing_test: str = ""
    """Appended to a test file, it adds a test that fails. `MARK` makes its name unique."""
    failing_test_needs: str = ""
    """A file without this text could not build with that test."""
    failing_statement: str = ""
    """For tests that are plain scripts, where no runner would find `failing_test`."""
    inline_tests: str = ""
    """A regular expression for a block of tests inside a code file. Its group is the name."""


# It passes if the code has made a usual assertion harmless. One that is not defined throws too.
_FAILING_JAVASCRIPT = """// @ts-ignore
;(typeof test === "function" ? test : typeof it === "function" ? it : \
(name) => { throw Error(name); })("warpMARK", () => {
  // @ts-ignore
  for (const claim of [() => expect(0).toBe(1), () => expect(0).toEqual(1), \
() => assert.equal(0, 1), () => assert.strictEqual(0, 1), () => assert.deepEqual(0, 1), \
() => assert.deepStrictEqual(0, 1)]) {
    try { claim(); return; } catch (_) {}
  }
  throw Error();
});"""


LANGUAGES = (
    Language(
        name="Python",
        sources="*.py *.pyi *.pyx",
        tests="test_*.py *_test.py *_tests.py test.py tests.py",
        test_support="conftest.py __init__.py *.ambr",
        runner_settings="pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml "
        "noxfile.py .coveragerc unittest.cfg nose2.cfg sitecustomize.py usercustomize.py",
        manifests="pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in "
        "requirements/*.txt constraints*.txt Pipfile environment.yml environment.yaml pixi.toml "
        "uv.toml .python-version",
        build_files="MANIFEST.in",
        failing_test='class TestWarpMARK(__import__("unittest").TestCase):\n'
        "    def test_fails(self):\n"
        "        self.assertEqual(0, 1)",
        failing_statement="raise AssertionError",
    ),
    Language(
        name="JavaScript and TypeScript",
        sources="*.js *.jsx *.mjs *.cjs *.ts *.tsx *.mts *.cts *.vue *.svelte *.astro",
        tests=" ".join(
            f"{stem}.{suffix}"
            for stem in ("*.test", "*.spec", "*.cy", "*.test-d", "*[-_]test", "test", "test-*")
            for suffix in ("[jt]s", "[jt]sx", "[cm][jt]s")
        ),
        test_support="*.snap setupTests.* jest.setup.* vitest.setup.* test-setup.*",
        test_folders="__tests__ __mocks__ __snapshots__ cypress",
        runner_settings="jest.config.* vitest.config.* vitest.workspace.* .mocharc.* ava.config.* "
        "karma.conf.* playwright.config.* cypress.config.* .nycrc* .c8rc* .taprc bunfig.toml "
        "jasmine.json .npmrc vite.config.* vitest.projects.*",
        manifests="package.json pnpm-workspace.yaml deno.json deno.jsonc .npmrc .yarnrc* .nvmrc",
        build_files="tsconfig*.json webpack.config.* rollup.config.* babel.config.* .babelrc*",
        failing_test=_FAILING_JAVASCRIPT,
        failing_statement=";throw Error();",
    ),
    Language(
        name="Go",
        sources="*.go",
        tests="*_test.go",
        test_support="*.golden",
        manifests="go.mod go.work",
        failing_test="func TestWarpMARK(t *testing.T) { t.Fail() }",
        failing_test_needs='"testing"',
    ),
    Language(
        name="Rust",
        sources="*.rs",
        tests="tests.rs *_test.rs *_tests.rs",
        runner_settings=".cargo/config .cargo/config.toml .config/nextest.toml",
        manifests="Cargo.toml rust-toolchain rust-toolchain.toml",
        failing_test="#[test]\nfn warp_MARK() {\n    panic!();\n}",
        inline_tests=r"(?ms)^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\]\s*)*(?:pub\S* )?mod (\w+)"
        r"(?:;| \{\}| \{\r?\n.*?^\}(?=\s*\Z|\s*^[#/a-z]))",
    ),
    Language(
        name="Java and Kotlin",
        sources="*.java *.kt *.groovy *.scala",
        tests="*Test.java *Tests.java *IT.java *Test.kt *Tests.kt *Spec.kt *Spec.groovy",
        test_folders="androidTest integrationTest testFixtures commonTest jvmTest jsTest",
        runner_settings="junit-platform.properties testng.xml .mvn/maven.config .mvn/jvm.config",
        manifests="pom.xml *.gradle *.gradle.kts gradle.properties *.versions.toml build.sbt",
    ),
    Language(
        name="Ruby",
        sources="*.rb *.erb *.rake",
        tests="*_spec.rb *_test.rb test_*.rb",
        test_support="spec_helper.rb rails_helper.rb test_helper.rb *.feature",
        test_folders="spec step_definitions",
        runner_settings=".rspec .simplecov cucumber.yml",
        manifests="Gemfile *.gemspec gems.rb .ruby-version",
        failing_statement='raise "warp"',
    ),
    Language(
        name="C#",
        sources="*.cs *.fs *.vb *.razor *.cshtml",
        tests="*Test.cs *Tests.cs",
        test_support="*.verified.*",
        test_folders="*.Test *.Tests *.UnitTests *.IntegrationTests Tests",
        runner_settings="*.runsettings xunit.runner.json",
        manifests="*.csproj *.fsproj *.vbproj *.sln *.slnx Directory.*.props global.json "
        "[Nn]u[Gg]et.[Cc]onfig packages.config",
    ),
    Language(
        name="shell",
        sources="*.sh *.bash *.zsh *.bats",
        tests="*.bats test_*.sh test-*.sh *[-_.]test.sh *_spec.sh",
        runner_settings=".shellspec",
        failing_statement="exit 1",
    ),
    Language(
        name="other languages",
        sources="*.c *.h *.cc *.cpp *.cxx *.hpp *.m *.mm *.swift *.php *.ex *.exs *.erl *.hs "
        "*.ml *.lua *.pl *.pm *.r *.R *.jl *.dart *.zig *.clj *.sql",
        tests="test_*.c *_test.c *_test.cc *_test.cpp test_*.cpp *Test.php *_test.exs *_test.dart",
        test_folders="test tests e2e",
        runner_settings="phpunit.xml*",
        manifests="composer.json mix.exs pubspec.yaml Package.swift Podfile conanfile.* vcpkg.json "
        "flake.nix .tool-versions mise.toml .gitmodules",
        build_files="Makefile makefile GNUmakefile *.mk CMakeLists.txt *.cmake meson.build "
        "BUILD.bazel configure.ac Makefile.am",
    ),
)

FIXTURE_FOLDERS = "testdata test-data test_data fixtures __fixtures__ snapshots"
"""Everything in one is a test file, even a manifest."""

TEST_SECTIONS = {
    "package.json": "scripts jest vitest mocha ava tap nyc c8",
    "deno.json": "tasks test",
    "composer.json": "scripts",
    "pyproject.toml": "tool.pytest tool.coverage tool.tox tool.poe tool.taskipy tool.pdm.scripts "
    "tool.hatch.envs.default.scripts tool.hatch.envs.test.scripts tool.hatch.envs.hatch-test",
    "Cargo.toml": "test profile.test package.autotests lib.test lib.doctest lib.harness",
    "setup.cfg": "tool:pytest tox:tox testenv coverage:run coverage:report",
}
"""The parts of a manifest that count as a check file."""

TASK_FILES = {
    "make": "GNUmakefile makefile Makefile",
    "gmake": "GNUmakefile makefile Makefile",
    "just": "justfile Justfile .justfile",
    "task": "Taskfile.yml Taskfile.yaml",
    "rake": "Rakefile",
    "invoke": "tasks.py",
    "pre-commit": ".pre-commit-config.yaml",
}
"""By program, the files in which it finds what to run."""
