//! `packager init`: writes an `app.toml` that fits what a directory holds.

mod exclusions;

use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::PythonRequest;
use crate::config::{App, Document, LONGEST_NAME, Start, is_module_name, is_reserved_in_name};
use crate::python::preferred_minor;
use crate::report::{Report, hinted};
use crate::sources;

const USUAL_SCRIPTS: [&str; 5] = ["main.py", "__main__.py", "app.py", "cli.py", "manage.py"];
const GREETING: &str = "print(\"Hello from one file!\")\n";

pub fn write_app_toml(directory: &Path, report: &Report) -> Result<()> {
    let path = directory.join("app.toml");
    if path.symlink_metadata().is_ok() {
        return Err(hinted(
            format!("`{}` already exists", path.display()),
            "edit it, or remove it to start again",
        ));
    }
    fs_err::create_dir_all(directory)?;
    let directory = fs_err::canonicalize(directory)?;
    let (mut lines, minor) = match describe_project(&directory)? {
        Some(described) => described,
        None => describe_files(&directory, report)?,
    };
    // Reading it as `build` will means that a file which `build` would refuse is never written.
    let render = |lines: &[String]| {
        format!(
            "[app]\n{}\n\n[python]\nversion = \"3.{minor}\"\n",
            lines.join("\n")
        )
    };
    let app = App::from_app_toml(&Document::new(
        &directory.join("app.toml"),
        render(&lines).as_bytes(),
    ))?;

    let private = exclusions::find(&app);
    if !private.is_empty() {
        lines.push(
            "# Credentials, and what git ignores. Remove a line to bundle that file.\nexclude = ["
                .to_owned(),
        );
        for path in &private {
            lines.push(format!(
                "    {},",
                toml::Value::from(exclusions::pattern(path, &app))
            ));
        }
        lines.push("]".to_owned());
        let names = sources::list(&private, &directory, 10);
        report.note(format_args!(
            "excluded credentials and what git ignores: {names}"
        ));
    }
    create(&path, &render(&lines))?;
    let shown = path.to_string_lossy();
    report.status(format_args!(
        "Wrote `{shown}`; build it with `packager build {}`",
        shlex::try_quote(&shown)?
    ));
    Ok(())
}

/// The nearest name to `wanted` that `build` accepts and can write in `dist`.
fn program_name(wanted: &str, directory: &Path) -> String {
    const SUFFIX: &str = "-app";
    let mut name = wanted.trim().replace(
        |c| is_reserved_in_name(c) || c == char::REPLACEMENT_CHARACTER,
        "-",
    );
    while name.len() > LONGEST_NAME - SUFFIX.len() {
        name.pop();
    }
    if ["", ".", ".."].contains(&name.trim()) {
        name = "app".to_owned();
    }
    // Other bundlers leave a directory there.
    if directory.join("dist").join(&name).is_dir() {
        name + SUFFIX
    } else {
        name
    }
}

/// The lines of `[app]`, and the minor version of Python.
type Description = (Vec<String>, u32);

fn describe_project(directory: &Path) -> Result<Option<Description>> {
    let path = directory.join("pyproject.toml");
    if !path.is_file() {
        return Ok(None);
    }
    // Loading the project, below, reports a malformed file.
    let table = Document::read(&path)?.text.parse::<toml::Table>();
    if let Ok(table) = &table {
        if table
            .get("tool")
            .and_then(|tool| tool.get("packager"))
            .is_some()
        {
            return Err(hinted(
                "`pyproject.toml` already has `[tool.packager]`",
                "run `packager build`",
            ));
        }
        if !table.contains_key("project") {
            return Ok(None);
        }
    }
    let app = App::load(&path)?;
    let mut lines = vec![setting("name", program_name(&app.name, directory))];
    lines.extend(match &app.start {
        Start::Script(script) => Some(setting("script", relative(script, directory))),
        Start::Module(module) => Some(setting("module", &**module)),
        Start::Entry { module, attribute } => {
            Some(setting("entry", format!("{module}:{attribute}")))
        }
        Start::Command(command) => Some(setting("command", &**command)),
        Start::Interpreter => None,
    });
    if !app.sources.is_empty() {
        lines.push(setting(
            "sources",
            app.sources
                .iter()
                .map(|path| relative(path, directory))
                .collect::<Vec<_>>(),
        ));
    }
    lines.push(setting("requirements-file", "pyproject.toml"));
    Ok(Some((lines, preferred_minor(&app.python)?)))
}

fn describe_files(directory: &Path, report: &Report) -> Result<Description> {
    let name = directory
        .file_name()
        .map_or("app".into(), |name| name.to_string_lossy());
    let mut lines = vec![setting("name", program_name(&name, directory))];
    let mut minor = preferred_minor(&PythonRequest::default())?;
    let root = if directory.join("src").is_dir() {
        directory.join("src")
    } else {
        directory.to_owned()
    };
    let scripts: Vec<_> = children(directory)?
        .into_iter()
        .filter(|path| is_script(path))
        .collect();
    let mut usual = [directory, &root]
        .into_iter()
        .flat_map(|place| USUAL_SCRIPTS.map(|name| place.join(name)));
    let package = children(&root)?
        .into_iter()
        .filter(|path| path.join("__main__.py").is_file());
    let package = package
        .map(|path| relative(&path, &root))
        .find(|name| is_module_name(name));
    let script = match (usual.find(|path| path.is_file()), package, &scripts[..]) {
        (Some(script), ..) => Some(script),
        (None, Some(package), _) => {
            lines.push(setting("module", package));
            None
        }
        (None, None, []) => {
            create(&directory.join("main.py"), GREETING)?;
            report.note("found nothing to run, so wrote a `main.py` to start from");
            Some(directory.join("main.py"))
        }
        (None, None, [first, others @ ..]) => {
            let has_guard = |path: &&PathBuf| {
                Document::read(path).is_ok_and(|script| script.text.contains("__main__"))
            };
            let script = scripts.iter().find(has_guard).unwrap_or(first);
            if !others.is_empty() {
                report.note(format_args!(
                    "of several scripts, chose `{}`",
                    relative(script, directory)
                ));
            }
            Some(script.clone())
        }
    };
    let mut requirements = ["pylock.toml", "requirements.txt"]
        .map(|name| directory.join(name))
        .into_iter()
        .find(|path| path.is_file());
    let mut sources = vec![relative(&root, directory)];
    if let Some(script) = script {
        lines.push(setting("script", relative(&script, directory)));
        let inline = App::load(&script)?;
        minor = preferred_minor(&inline.python)?;
        if !script.starts_with(&root) {
            sources.insert(0, ".".to_owned());
        }
        if !inline.requirements.is_empty() {
            requirements = Some(script);
        }
    }
    lines.push(setting("sources", sources));
    lines.push(match requirements {
        Some(file) => setting("requirements-file", relative(&file, directory)),
        None => "requirements = []".to_owned(),
    });
    Ok((lines, minor))
}

fn is_script(path: &Path) -> bool {
    // TOML cannot hold a name that is not UTF-8.
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let is_tooling = ["setup.py", "conftest.py", "noxfile.py", "__init__.py"].contains(&name);
    path.is_file() && name.ends_with(".py") && !name.starts_with("test_") && !is_tooling
}

fn children(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = fs_err::read_dir(directory)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

fn relative(path: &Path, directory: &Path) -> String {
    let path = path
        .strip_prefix(directory)
        .unwrap_or(path)
        .to_string_lossy();
    if path.is_empty() {
        ".".to_owned()
    } else {
        path.into_owned()
    }
}

fn setting(key: &str, value: impl Into<toml::Value>) -> String {
    format!("{key} = {}", value.into())
}

fn create(path: &Path, text: &str) -> Result<()> {
    Ok(fs_err::OpenOptions::new()
        .write(true)
        .create_new(true)
        .open(path)?
        .write_all(text.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;
    use crate::report::Verbosity;
    use crate::testing::{Tree, assert_fails};

    fn init(files: &[(&str, &str)]) -> (Tree, App) {
        let tree = Tree::new(files);
        write_app_toml(&tree.root, &Report::new(Verbosity::Quiet)).unwrap();
        let app = tree.load("app.toml").unwrap();
        (tree, app)
    }

    #[test]
    fn an_empty_directory_gets_a_script_and_nothing_is_overwritten() {
        let (tree, app) = init(&[]);
        assert_eq!(app.start, Start::Script(tree.path("main.py")));
        assert_fails(
            write_app_toml(&tree.root, &Report::new(Verbosity::Quiet)),
            "already exists",
        );
    }

    #[test]
    fn finds_a_package_and_its_requirements() {
        let (tree, app) = init(&[("src/tool/__main__.py", ""), ("requirements.txt", "rich\n")]);
        assert_eq!(app.start, Start::Module("tool".into()));
        assert_eq!(app.sources, [tree.path("src")]);
        assert_eq!(app.requirements.files[0].text, "rich\n");
    }

    #[test]
    fn finds_the_script_that_runs_and_its_metadata() {
        let script =
            "# /// script\n# dependencies = ['rich']\n# ///\nif __name__ == '__main__': pass\n";
        let (tree, app) = init(&[("helpers.py", ""), ("tool.py", script)]);
        assert_eq!(app.start, Start::Script(tree.path("tool.py")));
        assert_eq!(app.requirements.specifiers, ["rich"]);
    }

    #[test]
    fn any_directory_gets_a_name_that_builds() {
        let long = [0xff; 255];
        let names: [(&[u8], String); 5] = [
            (b"backup 12:30", "backup 12-30".into()),
            (b" ", "app".into()),
            (b"a\x1b\n'\"\\b", "a--'\"\\b".into()),
            (b"taken", "taken-app".into()),
            (&long, "-".repeat(251)),
        ];
        let tree = Tree::new(&[("taken/dist/taken/library.so", "")]);
        for (name, expected) in names {
            let directory = tree.root.join(OsStr::from_bytes(name));
            fs_err::create_dir_all(&directory).unwrap();
            fs_err::write(directory.join(OsStr::from_bytes(b"caf\xe9.py")), "").unwrap();
            write_app_toml(&directory, &Report::new(Verbosity::Quiet)).unwrap();
            let mut app = App::load(&directory).unwrap();
            assert_eq!(
                app.choose_output(None).unwrap(),
                directory.join("dist").join(expected)
            );
        }
    }

    #[test]
    fn nothing_is_written_that_would_be_refused() {
        let tree = Tree::new(&[("main.py", ""), ("requirements.txt", "-e ./gone")]);
        assert_fails(
            write_app_toml(&tree.root, &Report::new(Verbosity::Quiet)),
            "no such file or directory: `./gone`",
        );
        assert!(!tree.path("app.toml").exists());
    }

    #[test]
    fn credentials_and_ignored_files_are_excluded() {
        let private = [
            ".ssh/id_ed25519",
            ".netrc",
            "logs/today",
            "a[1]{,}\\*.log",
            "src/local.cfg",
        ];
        let public = [
            "main.py",
            "docs/.netrc.md",
            "keep.log",
            "a1.txt",
            "local.cfg",
        ];
        let mut files: Vec<_> = private
            .iter()
            .chain(&public)
            .map(|name| (*name, ""))
            .collect();
        files.extend([
            (".gitignore", "logs/\n*.log\n!keep.log\n"),
            ("src/.gitignore", "local.cfg\n"),
        ]);
        let (_tree, app) = init(&files);
        for name in private {
            assert!(app.exclude.is_match(name), "{name}");
        }
        for name in public {
            assert!(!app.exclude.is_match(name), "{name}");
        }
        let (_tree, app) = init(&[("main.py", ""), ("helper.py", ""), (".gitignore", "*")]);
        assert!(app.exclude.is_empty());
    }

    #[test]
    fn follows_a_project() {
        let project = "[project]\nname = 'p'\nrequires-python = '>=3.14'\nscripts.go = 'p:main'\n[build-system]\n";
        let (tree, app) = init(&[("pyproject.toml", project)]);
        assert_eq!((&*app.name, app.python.version.unwrap().minor), ("go", 14));
        assert_eq!(app.requirements.package, Some(tree.root.clone()));
    }
}
