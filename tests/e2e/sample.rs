//! The app in `tests/app`, with the files that cannot be committed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Finished, PYTHON, Project, bare, copy, repository, run};

/// The sources, prepared once. They stay in the target directory, since a static is never dropped.
static SOURCES: LazyLock<PathBuf> = LazyLock::new(|| prepare_sources("sample", ""));

/// `toolchain` goes before the names of the compilers.
pub fn prepare_sources(name: &str, toolchain: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs_err::remove_dir_all(&directory);
    copy(&repository().join("tests/app"), &directory);
    run(Command::new("sh")
        .args(["build.sh", toolchain])
        .current_dir(directory.join("native")))
    .ok();
    let mut noise = vec![0; 3 << 20];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let text: String = (0..500_000).map(|number| format!("{number}\n")).collect();
    let files: [(&[u8], &[u8]); 6] = [
        (b"data/large.zeros", &vec![0; 20 << 20]),
        (b"data/large.noise", &noise),
        (b"data/large.text", text.as_bytes()),
        (b"data/empty.db", b""),
        (b"data/not utf-8 \xff", b""),
        (
            "caf\u{e9}.py".as_bytes(),
            b"# coding: latin-1\nNAME = 'd\xe9j\xe0'\n",
        ),
    ];
    files.iter().for_each(|(name, bytes)| {
        fs_err::write(directory.join(OsStr::from_bytes(name)), bytes).unwrap()
    });
    std::os::unix::fs::symlink("nested", directory.join("data/link")).unwrap();
    run(Command::new("chmod")
        .args(["-R", "u=rwX,go=rX"])
        .arg(&directory))
    .ok();
    directory.canonicalize().unwrap()
}

/// The sample, built with the default options.
pub static DEFAULT: LazyLock<Sample> = LazyLock::new(|| Sample::build("default", &PYTHON, ""));

#[derive(Clone)]
pub struct Sample {
    pub python: PathBuf,
    pub bundle: PathBuf,
    sources: PathBuf,
    /// The command that starts either program, if this machine cannot.
    emulator: Vec<OsString>,
}

impl Sample {
    /// `tables` follow `[app]`.
    pub fn build(name: &str, python: &Path, tables: &str) -> Self {
        Self::build_from(&SOURCES, name, python, tables, Project::build)
    }

    /// The same from other `sources`, and with a `build` that may choose another target.
    pub fn build_from(
        sources: &Path,
        name: &str,
        python: &Path,
        tables: &str,
        build: fn(&Project) -> PathBuf,
    ) -> Self {
        let config = format!(
            "[app]\nname = 'app'\nscript = {:?}\nsources = [{:?}]\n{tables}",
            sources.join("main.py"),
            sources
        );
        let mut project = Project::new(&config, &[]);
        project.python = python.into();
        let bundle = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sample-{name}"));
        let _ = fs_err::remove_file(&bundle);
        Self {
            python: python.into(),
            bundle: copy(&build(&project), &bundle),
            sources: sources.into(),
            emulator: Vec::new(),
        }
    }

    pub fn under(&self, emulator: Vec<OsString>) -> Self {
        Self {
            emulator,
            ..self.clone()
        }
    }

    fn start(&self, program: &Path) -> Command {
        let Some((first, rest)) = self.emulator.split_first() else {
            return bare(program);
        };
        let mut command = bare(first);
        command.args(rest).arg(program);
        command
    }

    pub fn command(&self, case: &str) -> Command {
        let mut command = self.start(&self.bundle);
        command.arg(case);
        command
    }

    pub fn stock_command(&self, case: &str) -> Command {
        let mut command = self.start(&self.python);
        command.arg(self.sources.join("main.py")).arg(case);
        command
    }

    /// Runs a case both ways, each in an empty directory. What they print and leave there must be
    /// the same.
    #[track_caller]
    pub fn compare(&self, case: &str, prepare: impl Fn(&mut Command)) -> Finished {
        let observe = |mut command: Command| {
            let directory = tempfile::tempdir().unwrap();
            prepare(&mut command);
            let finished = self.neutral(run(command.current_dir(&directory)));
            (
                finished,
                run(Command::new("sh")
                    .args(["-c", "ls; cksum out"])
                    .current_dir(&directory))
                .stdout,
            )
        };
        let stock = observe(self.stock_command(case));
        let (bundled, mut shown) = (self.command(case), self.command(case));
        prepare(&mut shown);
        assert_eq!(
            observe(bundled),
            stock,
            "the bundle (left) differs from stock: {shown:?}"
        );
        stock.0
    }

    /// Removes what must differ between a bundle and stock CPython: addresses, and where the files
    /// are.
    pub fn neutral(&self, finished: Finished) -> Finished {
        let library = format!("{}/lib/", self.python.ancestors().nth(2).unwrap().display());
        let clean = |text: String| {
            let text = without_store(&text)
                .replace(self.sources.to_str().unwrap(), "APP")
                .replace("/__bundle__/app-1", "APP");
            without_addresses(
                &text
                    .replace("/__bundle__/lib/", "LIB/")
                    .replace(&library, "LIB/"),
            )
        };
        Finished {
            stdout: clean(finished.stdout),
            stderr: clean(finished.stderr),
            ..finished
        }
    }

    /// Runs every `same_*` and `only_*` function of a module in `tests/app/cases`.
    pub fn check_module(&self, module: &str, prepare: impl Fn(&mut Command) + Copy) {
        let listed = run(self.stock_command("listing.list_cases").arg(module)).ok();
        assert!(!listed.is_empty());
        for name in listed.lines() {
            let case = format!("{module}.{name}");
            if name.starts_with("only_") {
                let mut command = self.command(&case);
                prepare(&mut command);
                run(&mut command).ok();
            } else {
                let stock = self.compare(&case, prepare);
                // Two runs that fail alike by accident would prove nothing.
                let may_fail = [
                    "status",
                    "traceback",
                    "interrupt",
                    "death",
                    "lost",
                    "missing",
                ]
                .iter()
                .any(|word| name.contains(word));
                assert_eq!(
                    stock.status.success(),
                    !may_fail,
                    "{case} on stock Python: {stock:?}"
                );
            }
        }
    }
}

/// Gives the root its usual name, where `files = "disk"` has made it a real directory.
fn without_store(text: &str) -> String {
    let Some((before, after)) = text.split_once("/pyembed/slot-") else {
        return text.to_owned();
    };
    let before = before.trim_end_matches(|it: char| !" \n'\"".contains(it));
    let (_, after) = after.split_once("/root").unwrap();
    format!("{before}/__bundle__{}", without_store(after))
}

fn without_addresses(text: &str) -> String {
    let mut parts = text.split(" 0x");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + part.trim_start_matches(|digit: char| digit.is_ascii_hexdigit())
    })
}
