use super::*;
use crate::env;
use crate::target::GlibcVersion;
use crate::testing::{Tree, assert_fails};

const MANUAL: &str = include_str!("../../../docs/configuration.md");

/// The first column of the table under a heading of the manual.
fn documented(heading: &str) -> Vec<&'static str> {
    let (_, rest) = MANUAL.split_once(&format!("# {heading}\n")).unwrap();
    let section = rest.split("\n#").next().unwrap();
    section
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect()
}

#[test]
fn the_manual_has_exactly_the_keys_and_variables_of_the_code() {
    for table in schema::tables() {
        assert_eq!(documented(&format!("`[{}]`", table.name)), table.keys);
    }
    let variables: Vec<_> = env::DOCUMENTED.iter().map(|it| it.0).collect();
    assert_eq!(documented("Environment variables"), variables);
}

#[test]
fn the_manuals_example_loads() {
    let example = MANUAL
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let app = Tree::new(&[("app.toml", example), ("main.py", "")])
        .load("")
        .unwrap();
    assert_eq!(
        (&*app.name, app.requirements.specifiers.len()),
        ("hello", 1)
    );
}

#[test]
fn an_extension_may_be_in_capitals() {
    let tree = Tree::new(&[("APP.TOML", "[app]\nname = 'loud'"), ("Tool.PY", "")]);
    assert_eq!(tree.load("APP.TOML").unwrap().name, "loud");
    assert_eq!(tree.load("Tool.PY").unwrap().name, "Tool");
}

#[test]
fn reads_every_table_from_a_file_saved_on_windows() {
    let text = "\u{feff}[app]\nentry = 'pkg.cli:App.run'\nsources = ['src/']\n[python]\n\
        version = '3.12'\n\
        [bundle]\nstdlib = 'used'\ninclude = ['json']\ncompression = 'max'\ninterpreter = false\n\
        glibc = '2.28'\n\
        [startup]\nlazy-imports = true\neager-imports = ['a.b']\nfast-exit = true\n";
    let tree = Tree::new(&[
        ("app.toml", &text.replace('\n', "\r\n")),
        ("src/pkg.py", ""),
    ]);
    let app = tree.load("app.toml").unwrap();
    assert_eq!(
        app.start,
        Start::Entry {
            module: "pkg.cli".into(),
            attribute: "App.run".into()
        }
    );
    assert_eq!(
        app.default_output(crate::target::Target::HOST),
        tree.path("dist/pkg")
    );
    assert_eq!(app.sources, [tree.path("src")]);
    assert_eq!(
        (app.stdlib, app.compression, app.glibc),
        (
            Stdlib::Used,
            Compression::Max,
            Some(GlibcVersion::new(2, 28))
        )
    );
    assert_eq!(
        (app.interpreter, app.lazy_imports, app.fast_exit),
        (false, true, true)
    );
    assert_eq!([app.include, app.eager_imports], [["json"], ["a.b"]]);
    assert!(app.requirements.is_empty());
}

#[test]
fn reads_the_keys_for_other_hosts() {
    let text = "[bundle]\ntarget = 'x86_64-unknown-linux-gnu'\ncarry-glibc = 'auto'\n\
        [startup]\nimage = true\n";
    let app = Tree::new(&[("app.toml", text)]).load("").unwrap();
    assert_eq!(app.targets[0].to_string(), "x86_64-unknown-linux-gnu");
    assert_eq!((app.carry_glibc, app.image), (CarryGlibc::Auto, true));
    assert_eq!(app.glibc_for_wheels(), Some(PINNED_GLIBC));
}

#[test]
fn a_free_threaded_build_is_asked_for_by_a_key_or_a_suffix() {
    let request = |text| Tree::new(&[("app.toml", text)]).load("").unwrap().python;
    assert!(request("python.version = '3.14t'").free_threaded);
    let plain = request("");
    assert!(!plain.free_threaded);
    assert!(plain.overridden("3.15t".as_ref()).unwrap().free_threaded);

    let by_key = request("python = { free-threaded = true, options = ['-Xgil=0'] }");
    assert_eq!(crate::python::preferred_minor(&by_key).unwrap(), 14);
    assert!(by_key.overridden("3.15".as_ref()).unwrap().free_threaded);
    assert_fails(by_key.overridden("3.13".as_ref()), "use 3.14 or 3.15");
}

#[test]
fn patterns_match_as_in_gitignore() {
    let app = Tree::new(&[(
        "app.toml",
        "app.exclude = ['*.log', 'docs/', '/top', 'a/*.txt']",
    )])
    .load("")
    .unwrap();
    for path in [
        "x.log",
        "deep/x.log",
        "docs",
        "pkg/docs/index.md",
        "top/file",
        "a/b.txt",
    ] {
        assert!(app.exclude.is_match(path), "{path}");
    }
    for path in ["x.logs", "pkg/top", "a/b/c.txt", "mydocs"] {
        assert!(!app.exclude.is_match(path), "{path}");
    }
}

#[test]
fn bad_values_are_refused() {
    for (text, expected) in [
        ("app.name = 'a/b'", "not a valid name"),
        ("app.entry = 'pkg.main'", "package.module:function"),
        ("app.module = 'a b'", "not a module's name"),
        ("app.module = 'main.py'", "use `script`"),
        ("app.command = 'black'", "there is none"),
        ("app.sources = ['main.py']", "not a directory"),
        ("app.sources = '.'", "brackets"),
        ("app.exclude = ['a[']", "bad pattern"),
        ("app.requirements = ['-e .']", "not a requirement"),
        ("app.requirements = ['./gone.whl']", "no such file"),
        ("app.dependencies = []", "did you mean `requirements`?"),
        ("name = 'x'", "`name` belongs in `[app]`"),
        ("[bundel]", "did you mean `[bundle]`?"),
        ("python.version = 3.13", "in quotes"),
        ("python.version = '3.10'", "not a supported version"),
        (
            "python.distribution = 'https://example.invalid/p.tar.gz'",
            "needs a hash",
        ),
        ("python.sha256 = 'abc'", "not a SHA-256"),
        ("bundle.glibc = '2.12'", "2.17 or later"),
        ("bundle.carry-glibc = 'yes'", "`never`, `auto`, `always`"),
        ("bundle.glibc-directory = '.'", "`carry-glibc` is off"),
        (
            "bundle = { carry-glibc = 'auto', glibc-directory = 'gone' }",
            "no such directory",
        ),
        ("bundle.target = 'x86_64-unknown-linux-musl'", "carry-glibc"),
        ("python.options = ['-Xgil=0']", "free-threaded = true"),
        ("app.environment.PYTHON_GIL = '0'", "free-threaded = true"),
        ("python.version = '3.13t'", "use 3.14 or 3.15"),
        (
            "python = { version = '3.13', free-threaded = true }",
            "use 3.14 or 3.15",
        ),
        (
            "python = { version = '3.14t', free-threaded = false }",
            "remove one of the two",
        ),
        ("bundle.stdlib = 'all'", "`full` or `used`"),
    ] {
        assert_fails(
            Tree::new(&[("app.toml", text), ("main.py", "")]).load(""),
            expected,
        );
    }
}

#[test]
fn reads_a_scripts_metadata() {
    let tree = Tree::new(&[
        ("plain.py", "print()\n"),
        ("open.py", "# /// script\n# dependencies = []\n"),
    ]);
    let metadata = "# /// script\r\n# requires-python = '>=3.14'\r\n# dependencies = [\r\n\
        #   'rich',\r\n# ]\r\n#\r\n\
        # [tool.packager.startup]\r\n# fast-exit = true\r\n# ///\r\n";
    let script = tree.write(
        "tool.py",
        [b"# coding: latin-1 \xe9\r\n", metadata.as_bytes()].concat(),
    );
    let app = tree.load("tool.py").unwrap();
    assert_eq!(
        (&*app.name, &app.start, app.fast_exit),
        ("tool", &Start::Script(script), true)
    );
    assert_eq!(app.requirements.specifiers, ["rich"]);
    assert_eq!(crate::python::preferred_minor(&app.python).unwrap(), 14);
    assert!(tree.load("plain.py").unwrap().requirements.is_empty());
    assert_fails(tree.load("open.py"), "not closed");
}

#[test]
fn a_project_is_installed_only_if_it_is_a_package() {
    let project =
        "[project]\nname = 'My.Tool'\nscripts = { other = 'x:y', my-tool = 'tool:main [extra]' }\n";
    let tree = Tree::new(&[("pyproject.toml", project), ("src/tool.py", "")]);
    let app = tree.load("").unwrap();
    assert_eq!(
        app.start,
        Start::Entry {
            module: "tool".into(),
            attribute: "main".into()
        }
    );
    assert_eq!(
        (&*app.name, app.sources, app.requirements.needs_uv()),
        ("my-tool", vec![tree.path("src")], false)
    );

    tree.write(
        "pyproject.toml",
        format!("{project}[build-system]\n[tool.packager.app]\ncommand = 'other'\n"),
    );
    let app = tree.load("").unwrap();
    assert_eq!(
        (&*app.name, app.sources, app.requirements.package),
        ("other", vec![], Some(tree.root.clone()))
    );

    tree.write("pyproject.toml", project.replace("My.Tool", "third"));
    assert_fails(tree.load(""), "several scripts: `my-tool`, `other`");
    tree.write("pyproject.toml", "[project]\nname = 'p'\n");
    assert_fails(tree.load(""), "does not say what to start");
}

#[test]
fn a_setting_that_did_not_decode_is_refused_but_a_comment_is_not() {
    let tree = Tree::new(&[("main.py", "")]);
    let load = |name: &str, bytes: &[u8]| App::load(&tree.write(name, bytes));
    let refused: [(&str, &[u8]); 6] = [
        ("app.toml", b"[app]\nexclude = ['a', 'priv\xe9']"),
        ("app.toml", b"bundle = { exclude = [\"\"\"priv\xe9\"\"\"] }"),
        ("app.toml", b"[app]\nnam\xe9 = 'a'"),
        (
            "pyproject.toml",
            b"[project]\nname = 'p'\n[tool.packager.app]\nexclude = ['priv\xe9']",
        ),
        (
            "pyproject.toml",
            b"[project]\nname = 'p'\nscripts = { 'caf\xe9' = 'a:b' }",
        ),
        (
            "tool.py",
            b"# /// script\n# dependencies = ['./caf\xe9']\n# ///\n",
        ),
    ];
    for (name, bytes) in refused {
        assert_fails(load(name, bytes), "not valid UTF-8");
    }
    let app = load(
        "app.toml",
        b"[app] # caf\xe9\nexclude = [ # \xe9\n'priv\xc3\xa9'] # \xe9",
    )
    .unwrap();
    assert!(app.exclude.is_match("privé"));
    assert_eq!(
        load(
            "pyproject.toml",
            b"[project]\nname = 'p'\ndescription = 'caf\xe9'"
        )
        .unwrap()
        .name,
        "p"
    );

    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        load("app.toml", &utf16("\u{feff}app.name = 'é'"))
            .unwrap()
            .name,
        "é"
    );
    assert_fails(
        load("app.toml", &utf16("app.name = 'a'")),
        "save the file as UTF-8",
    );
}

#[test]
fn the_output_never_replaces_an_input() {
    let config = "[app]\nscript = 'main.py'\nsources = ['.']";
    let tree = Tree::new(&[("app.toml", config), ("main.py", ""), ("data.txt", "1")]);
    let program = crate::sniff::head(&std::env::current_exe().unwrap()).unwrap();
    fs_err::write(tree.path("earlier"), program).unwrap();
    std::os::unix::fs::symlink("main.py", tree.path("link")).unwrap();
    let choose = |name: &str| {
        tree.load("")
            .unwrap()
            .choose_output(Some(&tree.path(name)), crate::target::Target::HOST)
    };
    for name in ["app.toml", "main.py", "link", "data.txt"] {
        assert_fails(choose(name), "would overwrite an input");
    }
    assert_fails(choose("new/"), "is a directory");
    assert_fails(choose("main.py/app"), "directory is a file");
    assert_eq!(choose("earlier").unwrap(), tree.path("earlier"));
}

const BUILT_BY_POETRY: &str = "build-system.build-backend = 'poetry.core.masonry.api'\n\
    [tool.poetry]\nname = 'p'\nversion = '1'\n";

#[test]
fn each_form_of_project_is_built_or_runs_where_it_is() {
    let standard = "[project]\nname = 'p'\nversion = '1'\n";
    let flit = "build-system.build-backend = 'flit_core.buildapi'";
    let dynamic = "[project]\nname = 'p'\ndynamic = ['version']\n[tool.setuptools_scm]";
    for (manifest, other, is_package) in [
        (BUILT_BY_POETRY, "README", false),
        (BUILT_BY_POETRY, "src/p.py", true),
        (
            &format!("{BUILT_BY_POETRY}package-mode = false"),
            "p.py",
            false,
        ),
        (&format!("{standard}[build-system]"), "README", true),
        (&format!("{standard}[build-system]"), "manage.py", false),
        (
            &format!("{standard}[build-system]\n[tool.pdm]\ndistribution = false"),
            "p.py",
            false,
        ),
        (
            &format!("{standard}[tool.setuptools]\npy-modules = []"),
            "README",
            false,
        ),
        (standard, "setup.py", true),
        (dynamic, "README", true),
        (flit, "README", true),
        ("[tool.ruff]", "setup.py", true),
        ("[tool.ruff]", "setup.cfg", false),
    ] {
        let files = [
            ("pyproject.toml", manifest),
            ("app.py", ""),
            (other, "import setuptools"),
        ];
        let app = Tree::new(&files).load("").unwrap();
        assert_eq!(
            app.requirements.package.is_some(),
            is_package,
            "{manifest} with {other}"
        );
        // A package with no script must be built to tell what it starts.
        assert_eq!(app.open.start, is_package, "{manifest} with {other}");
    }
}

#[test]
fn a_lock_that_is_not_used_is_pointed_out() {
    let tree = Tree::new(&[
        (
            "pyproject.toml",
            "[project]\nname = 'p'\nscripts.p = 'p:main'",
        ),
        ("uv.lock", ""),
        ("poetry.lock", ""),
        ("other.toml", "app.requirements = ['.']"),
    ]);
    let requirements = tree.load("").unwrap().requirements;
    assert_eq!(requirements.lock, Some(Lock::Uv(tree.path("uv.lock"))));
    assert!(requirements.warnings[0].contains("poetry.lock` is not used, because"));
    let requirements = tree.load("other.toml").unwrap().requirements;
    assert!(requirements.warnings[0].contains("its project is named as a requirement"));
}

#[test]
fn a_tool_is_named_as_for_uvx() {
    for (written, expected) in [
        ("black@24.1", "black[d]==24.1"),
        ("black@latest", "black[d]"),
        ("black[jupyter] >=24", "black[d,jupyter] >=24"),
        (
            "black @ https://a.invalid/b.zip",
            "black[d] @ https://a.invalid/b.zip",
        ),
    ] {
        let overrides = selection::Overrides {
            extras: vec!["d".to_owned()],
            ..Default::default()
        };
        let app = App::from_requirement(written, &overrides).unwrap();
        assert_eq!(app.requirements.specifiers, [expected]);
    }
}
