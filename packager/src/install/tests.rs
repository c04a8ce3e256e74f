mod other_cpu;

use std::path::PathBuf;

use super::*;
use crate::config::Document;
use crate::testing::{self, Tree, assert_fails};
use crate::{env, process};

const BACKEND: &str = include_str!("../../tests/wheel_backend.py");
const BUILD_SYSTEM: &str =
    "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";

/// An app's files, whose only index is the `wheels` directory among them.
struct Fixture {
    tree: Tree,
    context: Context,
    python: TargetPython,
    build_python: BuildPython,
}

impl Fixture {
    fn new(files: &[(&str, &str)]) -> Self {
        // One cache for all tests and runs, so that uv is installed at most once.
        let context = testing::context(
            &std::env::current_exe()
                .unwrap()
                .with_file_name("packager-test-cache"),
        );
        let (python, build_python) = crate::python::for_tests(&context);
        let tree = Tree::new(files);
        tree.write("uv.toml", "no-index = true\nfind-links = ['wheels']\n");
        tree.write("wheels/.keep", "");
        Self {
            tree,
            context,
            python,
            build_python,
        }
    }

    fn project(&self, directory: &str, name: &str, version: impl std::fmt::Display, rest: &str) {
        let project =
            format!("{BUILD_SYSTEM}[project]\nname = '{name}'\nversion = '{version}'\n{rest}");
        self.tree
            .write(&format!("{directory}/pyproject.toml"), project);
        self.tree.write(&format!("{directory}/backend.py"), BACKEND);
        self.tree.write(
            &format!("{directory}/{name}.py"),
            format!("version = {version}"),
        );
    }

    fn wheel(&self, name: &str, version: u32) -> PathBuf {
        self.wheel_of(name, &version.to_string(), &format!("version = {version}"))
    }

    fn wheel_of(&self, name: &str, version: &str, code: &str) -> PathBuf {
        self.project("wheel-source", name, version, "");
        self.tree.write(&format!("wheel-source/{name}.py"), code);
        let mut command = self.build_python.command();
        command
            .current_dir(self.tree.path("wheel-source"))
            .args(["backend.py", "../wheels"]);
        assert!(process::run(&mut command).unwrap().succeeded);
        self.tree
            .path(&format!("wheels/{name}-{version}-py3-none-any.whl"))
    }

    fn source_archive(&self, name: &str, version: u32, code: &str) {
        self.project("archive-source", name, version, "");
        self.tree.write(&format!("archive-source/{name}.py"), code);
        self.pack_source(name, version);
    }

    fn pack_source(&self, name: &str, version: u32) {
        let file = fs_err::File::create(self.tree.path(&format!("wheels/{name}-{version}.tar.gz")))
            .unwrap();
        let mut archive =
            tar::Builder::new(flate2::write::GzEncoder::new(file, Default::default()));
        archive
            .append_dir_all(
                format!("{name}-{version}"),
                self.tree.path("archive-source"),
            )
            .unwrap();
        archive.into_inner().unwrap().finish().unwrap();
    }

    fn install_file(&self, text: &str) -> Result<Packages> {
        self.tree
            .write("app.toml", "app.requirements-file = 'requirements.txt'");
        self.tree.write("requirements.txt", text);
        self.install("")
    }

    fn install(&self, input: &str) -> Result<Packages> {
        Ok(install(
            &mut self.tree.load(input)?,
            &self.python,
            &self.build_python,
            &self.context,
        )?
        .unwrap())
    }

    fn uv(&self, directory: &str, arguments: &[&str]) {
        let mut command =
            process::command(&find_uv::find_uv(&self.build_python, &self.context).unwrap());
        command
            .current_dir(self.tree.path(directory))
            .args(arguments)
            .arg("--python")
            .arg(self.build_python.path());
        let finished = process::run(&mut command).unwrap();
        assert!(finished.succeeded, "{}", finished.stderr);
    }
}

fn module(installation: &Packages, name: &str) -> Option<String> {
    fs_err::read_to_string(installation.site_packages.join(format!("{name}.py"))).ok()
}

#[test]
fn an_installation_is_reused_until_it_is_damaged_or_refreshed() {
    let mut fixture = Fixture::new(&[("app.toml", "app.requirements = ['alpha']")]);
    fixture.wheel("alpha", 1);
    let first = fixture.install("").unwrap();
    assert!(
        first.scripts.join("alpha").is_file() && !first.site_packages.join("__pycache__").exists()
    );
    assert_eq!(fixture.install("").unwrap().prefix, first.prefix);

    fs_err::write(first.site_packages.join("alpha.py"), "version = 0").unwrap();
    let repaired = fixture.install("").unwrap();
    assert_eq!(module(&repaired, "alpha").unwrap(), "version = 1");
    fixture.context.refresh = true;
    assert_ne!(fixture.install("").unwrap().prefix, repaired.prefix);
}

#[test]
fn requirements_files_nest_constrain_and_are_never_editable() {
    let fixture = Fixture::new(&[
        ("app.toml", "app.requirements-file = 'requirements.txt'"),
        (
            "requirements.txt",
            "alpha\nabsent ; os_name == 'nt'\n-c more/limits.txt\n-r more/local.txt\n",
        ),
        ("more/limits.txt", "alpha<2"),
        (
            "more/local.txt",
            "-e ./beta[extra]\n../wheels/gamma-1-py3-none-any.whl ; os_name == 'posix'\n",
        ),
    ]);
    for (name, version) in [("alpha", 1), ("alpha", 2), ("gamma", 1)] {
        fixture.wheel(name, version);
    }
    fixture.project("more/beta", "beta", 1, "");
    let installation = fixture.install("").unwrap();
    for name in ["alpha", "beta", "gamma"] {
        assert_eq!(module(&installation, name).unwrap(), "version = 1");
    }
    fixture.tree.write("more/beta/beta.py", "edited");
    assert_eq!(
        module(&fixture.install("").unwrap(), "beta").unwrap(),
        "edited"
    );
    fixture.tree.write("more/local.txt", "\nalpha=1\n");
    assert_fails(fixture.install(""), "more/local.txt");
}

#[test]
fn hashes_are_checked() {
    let fixture = Fixture::new(&[("app.toml", "app.requirements-file = 'requirements.txt'")]);
    let wheel = fixture.wheel("alpha", 1);
    let require = |hash: &str| {
        fixture.tree.write(
            "requirements.txt",
            format!("alpha==1 \\\n    --hash=sha256:{hash}\n"),
        );
        fixture.install("")
    };
    assert_fails(require(&"0".repeat(64)), "mismatch");
    let hash = <sha2::Sha256 as sha2::Digest>::digest(fs_err::read(wheel).unwrap());
    let installation = require(
        &hash
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>(),
    )
    .unwrap();
    assert!(module(&installation, "alpha").is_some());
}

#[test]
fn a_constraints_hashes_are_checked_and_its_requirements_installed() {
    let fixture = Fixture::new(&[("limits.txt", "-r more.txt"), ("more.txt", "alpha")]);
    fixture.wheel("alpha", 1);
    assert!(module(&fixture.install_file("-c limits.txt").unwrap(), "alpha").is_some());
    fixture.tree.write(
        "limits.txt",
        format!("alpha==1 --hash=sha256:{}", "0".repeat(64)),
    );
    assert_fails(fixture.install_file("-c limits.txt\nalpha"), "mismatch");
}

#[test]
#[ignore = "takes several seconds"]
fn the_options_of_a_requirements_file_take_effect() {
    let fixture = Fixture::new(&[]);
    fixture.wheel("alpha", 1);
    fixture.source_archive("alpha", 2, "source");
    fixture.wheel_of("alpha", "3b1", "prerelease");
    fixture.source_archive("beta", 1, "no wheel");
    fixture.project("alpha", "alpha", 9, "");
    for (text, expected) in [
        ("alpha", "source"),
        ("-e alpha", "version = 9"),
        ("--only-binary :all: --no-index\n-e alpha", "version = 9"),
        ("--pre\nalpha", "prerelease"),
        ("alpha>=1b1", "prerelease"),
        ("--all-releases alpha\nalpha", "prerelease"),
        ("--pre --only-final alpha\nalpha", "source"),
        ("alpha --only-binary beta,alpha", "version = 1"),
        ("--prefer-binary\nalpha\nbeta", "version = 1"),
        (
            "alpha -C 'k=a b' -C k=c",
            "source\nsettings = {'k': ['a b', 'c']}",
        ),
        (
            "./alpha --config-settings=k=v",
            "version = 9\nsettings = {'k': 'v'}",
        ),
    ] {
        assert_eq!(
            module(&fixture.install_file(text).unwrap(), "alpha").unwrap(),
            expected,
            "{text}"
        );
    }
    assert_fails(fixture.install_file("--require-hashes\nalpha==1"), "alpha");
}

#[test]
#[ignore = "takes several seconds"]
fn an_archive_that_is_rebuilt_in_place_is_never_stale() {
    let link =
        |prefix: &str| format!("<a href=\"{prefix}wheels/alpha-1-py3-none-any.whl\">alpha</a>");
    let lock = "lock-version = '1.0'\ncreated-by = 'a'\n[[packages]]\nname = 'alpha'\n\
        version = '1'\n\
        wheels = [{ path = 'wheels/alpha-1-py3-none-any.whl', hashes = {} }]";
    for (settings, file, text) in [
        ("no-index = true", "requirements.txt", "-f wheels\nalpha"),
        (
            "no-index = true",
            "requirements.txt",
            "-f links.html\nalpha",
        ),
        (
            "no-index = true",
            "requirements.txt",
            "wheels/alpha-1-py3-none-any.whl",
        ),
        ("no-index = true", "pylock.toml", lock),
        ("", "requirements.txt", "-i simple\nalpha"),
        (
            "no-index = true\npip.find-links = ['wheels']",
            "requirements.txt",
            "alpha",
        ),
        (
            "index = [{ url = 'wheels', format = 'flat', default = true }]",
            "requirements.txt",
            "alpha",
        ),
    ] {
        let fixture = Fixture::new(&[
            ("links.html", &link("")),
            ("simple/alpha/index.html", &link("../../")),
        ]);
        fixture
            .tree
            .write("app.toml", format!("app.requirements-file = '{file}'"));
        fixture.tree.write("uv.toml", settings);
        fixture.tree.write(file, text);
        for code in ["old", "new"] {
            fixture.wheel_of("alpha", "1", code);
            assert_eq!(
                module(&fixture.install("").unwrap(), "alpha").unwrap(),
                code,
                "{settings}\n{text}"
            );
        }
    }
    let fixture = Fixture::new(&[]);
    for code in ["old", "new"] {
        fixture.source_archive("alpha", 1, code);
        assert_eq!(
            module(&fixture.install_file("alpha").unwrap(), "alpha").unwrap(),
            code
        );
    }
}

#[test]
fn glibc_selects_wheels() {
    let fixture = Fixture::new(&[(
        "app.toml",
        "app.requirements = ['alpha']\nbundle.glibc = '2.24'",
    )]);
    for (version, minor) in [(1, 17), (2, 28)] {
        let wheel = fixture.wheel("alpha", version);
        fs_err::rename(
            &wheel,
            wheel.with_file_name(format!(
                "alpha-{version}-py3-none-manylinux_2_{minor}_x86_64.whl"
            )),
        )
        .unwrap();
        fs_err::write(
            wheel.with_file_name(format!("alpha-{version}.tar.gz")),
            "never built",
        )
        .unwrap();
    }
    assert_eq!(
        module(&fixture.install("").unwrap(), "alpha").unwrap(),
        "version = 1"
    );
}

const PROJECT: &str = "requires-python = '>=3.11'\ndependencies = ['alpha', 'beta']\n\
    scripts.tool = 'tool:main'\n\
    [dependency-groups]\ndev = ['linter']\n[tool.uv.sources]\n\
    beta = { path = '../beta', editable = true }\n";

fn project_with_dependencies() -> Fixture {
    let fixture = Fixture::new(&[]);
    fixture.wheel("alpha", 1);
    fixture.wheel("linter", 1);
    fixture.project("beta", "beta", 1, "");
    fixture.project("tool", "tool", 1, PROJECT);
    fixture.tree.write(
        "tool/uv.toml",
        "no-index = true\nfind-links = ['../wheels']\n",
    );
    fixture
}

#[test]
#[ignore = "takes several seconds"]
fn an_edit_to_a_project_or_its_local_dependency_is_picked_up() {
    let fixture = project_with_dependencies();
    let first = fixture.install("tool").unwrap();
    fixture.tree.write("tool/dist/tool", "the output");
    assert_eq!(fixture.install("tool").unwrap().prefix, first.prefix);
    for name in ["tool", "beta"] {
        fixture.tree.write(&format!("{name}/{name}.py"), "edited");
        assert_eq!(
            module(&fixture.install("tool").unwrap(), name).unwrap(),
            "edited"
        );
    }
}

#[test]
fn uvs_lock_is_honoured_without_groups_and_must_be_current() {
    let fixture = project_with_dependencies();
    fixture.uv("tool", &["lock"]);
    fixture.wheel("alpha", 2);
    let before = crate::host::children(&fixture.tree.path("tool")).unwrap();
    let installation = fixture.install("tool").unwrap();
    for name in ["alpha", "beta", "tool"] {
        assert_eq!(module(&installation, name).unwrap(), "version = 1");
    }
    assert_eq!(module(&installation, "linter"), None);
    assert_eq!(
        crate::host::children(&fixture.tree.path("tool")).unwrap(),
        before
    );
    fixture.project("tool", "tool", 1, &PROJECT.replace("'alpha'", "'alpha>=2'"));
    assert_fails(fixture.install("tool"), "the lock file is out of date");
}

#[test]
fn a_standard_lock_is_honoured_and_must_be_current() {
    let fixture = project_with_dependencies();
    fixture.uv(
        "tool",
        &[
            "export",
            "--no-dev",
            "--no-emit-project",
            "-o",
            "pylock.toml",
        ],
    );
    fs_err::remove_file(fixture.tree.path("tool/uv.lock")).unwrap();
    fixture.wheel("alpha", 2);
    let installation = fixture.install("tool").unwrap();
    for name in ["alpha", "beta", "tool"] {
        assert_eq!(module(&installation, name).unwrap(), "version = 1");
    }
    fixture.project("tool", "tool", 1, &PROJECT.replace("'alpha'", "'alpha>=2'"));
    assert_fails(fixture.install("tool"), "does not satisfy the dependencies");
}

#[test]
fn a_scripts_lock_is_honoured_and_its_code_is_no_input() {
    let script = "# /// script\n# requires-python = '>=3.11'\n# dependencies = ['alpha']\n# ///\n";
    let fixture = Fixture::new(&[("tool.py", script)]);
    fixture.wheel("alpha", 1);
    fixture.uv("", &["lock", "--script", "tool.py"]);
    fixture.wheel("alpha", 2);
    let installation = fixture.install("tool.py").unwrap();
    assert_eq!(module(&installation, "alpha").unwrap(), "version = 1");
    fixture.tree.write("tool.py", format!("{script}print()\n"));
    assert_eq!(
        fixture.install("tool.py").unwrap().prefix,
        installation.prefix
    );
}

#[test]
fn a_lock_made_with_another_python_is_not_stale() {
    let fixture = project_with_dependencies();
    fixture.project("tool", "tool", 1, &PROJECT.replace("3.11", "3.9"));
    fixture.uv("tool", &["lock"]);
    let unbounded = PROJECT.replace("requires-python = '>=3.11'", "");
    fixture.project("tool", "tool", 1, &unbounded);
    assert_eq!(
        module(&fixture.install("tool").unwrap(), "alpha").unwrap(),
        "version = 1"
    );
    fixture.project(
        "tool",
        "tool",
        1,
        &unbounded.replace("'alpha'", "'alpha>=2'"),
    );
    assert_fails(fixture.install("tool"), "does not satisfy the dependencies");
}

#[test]
fn a_scripts_uv_sources_apply() {
    let script = "# /// script\n# dependencies = ['beta']\n# [tool.uv.sources]\n\
        # beta.path = 'beta'\n# ///\n";
    let fixture = Fixture::new(&[("tool.py", script)]);
    fixture.project("beta", "beta", 1, "");
    assert_eq!(
        module(&fixture.install("tool.py").unwrap(), "beta").unwrap(),
        "version = 1"
    );
    assert!(!fixture.tree.path("tool.py.lock").exists());
}

fn read_pip_conf(bytes: &[u8]) -> Result<pip_config::PipOptions> {
    pip_config::read(&[Document::new(Path::new("pip.conf"), bytes)])
}

#[test]
fn pips_settings_are_never_dropped_for_their_encoding() {
    let utf16: Vec<_> = "\u{feff}[global]\r\nproxy = a#b;c"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        &utf16[..],
        b"# caf\xe9\n[install]\n  cache-dir = \xe9\n  proxy: a#b;c",
    ] {
        assert_eq!(read_pip_conf(bytes).unwrap()["proxy"], "a#b;c");
    }
    assert_fails(
        read_pip_conf(b"[global]\nfind-links = caf\xe9"),
        "`find-links` is not valid UTF-8",
    );
    assert_fails(read_pip_conf(b"proxy = a"), "above the first section");
}

#[test]
fn pips_settings_are_translated() {
    let text = "[global]\nindex_url = https://a.invalid/simple\n\
        extra-index-url =\n  https://b.invalid\n  https://c.invalid\n\
        find-links: /no/such/directory\n[list]\nno-index = true\n";
    let settings = IndexSettings::from_pip(&read_pip_conf(text.as_bytes()).unwrap());
    let expected = [
        (env::UV_DEFAULT_INDEX, "https://a.invalid/simple".to_owned()),
        (
            env::UV_EXTRA_INDEX_URL,
            "https://b.invalid https://c.invalid".to_owned(),
        ),
    ];
    assert_eq!(
        (settings.indexes, settings.no_index),
        (expected.to_vec(), false)
    );
}
