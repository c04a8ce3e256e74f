//! Runs `packager` in a directory of its own.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

/// A directory that is also the home, the mirror and all of `PATH`, so nothing reaches the network.
pub struct Sandbox {
    pub root: PathBuf,
    _directory: tempfile::TempDir,
}

impl Sandbox {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            std::fs::write(root.join(name), text).unwrap();
        }
        Self {
            root,
            _directory: directory,
        }
    }

    pub fn link_python(&self, name: &str) {
        std::fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        symlink(python_on_path(), self.root.join(name)).unwrap();
    }

    pub fn run(&self, arguments: &str) -> String {
        self.run_with(arguments, &[])
    }

    pub fn run_with(&self, arguments: &str, variables: &[(&str, &str)]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
        command
            .args(arguments.split(' '))
            .current_dir(&self.root)
            .env_clear();
        command.env("HOME", &self.root).env("PATH", &self.root);
        command
            .env(
                "PACKAGER_PYTHON_MIRROR",
                format!("file://{}", self.root.display()),
            )
            .envs(variables.iter().copied());
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        format!(
            "exit {}\n{}",
            output.status.code().unwrap(),
            text.replace(self.root.to_str().unwrap(), "[ROOT]")
        )
    }

    /// Runs a command that builds, with a real Python and a cache that the tests share.
    pub fn run_with_python(&self, arguments: &str) -> String {
        let python = std::env::var("PACKAGER_PYTHON").unwrap_or_else(|_| python_on_path());
        let path = std::env::var("PATH").unwrap();
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
        // The baseline must have bytecode whatever the user's environment says.
        let variables = [
            ("PACKAGER_PYTHON", &*python),
            ("PACKAGER_CACHE_DIR", cache),
            ("PATH", &path),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ];
        self.run_with(arguments, &variables)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.root.join(name)).unwrap()
    }
}

/// The JSON that a successful command printed.
pub fn json(output: &str) -> serde_json::Value {
    let printed = output
        .strip_prefix("exit 0\n")
        .unwrap_or_else(|| panic!("{output}"));
    serde_json::Deserializer::from_str(printed)
        .into_iter()
        .next()
        .unwrap()
        .unwrap()
}

fn python_on_path() -> String {
    let output = Command::new("python3")
        .args(["-c", "import sys; print(end=sys.executable)"])
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}
