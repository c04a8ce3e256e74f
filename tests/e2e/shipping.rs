//! Commands, arguments, variables and options, and `packager run`.

mod commands;
mod plug_ins;
mod run;
mod settings;

use std::process::Command;

use crate::harness::{Project, bare, run};

/// Writes `NAME-1.0-py3-none-any.whl` among the sources.
fn add_wheel(project: &Project, name: &str, entry_points: &str, files: &[(&str, &str)]) {
    let code = "import sys, zipfile
name, entry_points, *rest = sys.argv[1:]
info = f'{name}-1.0.dist-info'
files = dict(zip(rest[::2], rest[1::2])) | {
    f'{info}/METADATA': f'Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n',
    f'{info}/WHEEL': 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n',
    f'{info}/entry_points.txt': entry_points,
    f'{info}/RECORD': '',
}
files[f'{info}/RECORD'] = ''.join(f'{path},,\\n' for path in files)
with zipfile.ZipFile(f'{name}-1.0-py3-none-any.whl', 'w') as wheel:
    for path, text in files.items():
        wheel.writestr(path, text)";
    let mut command = bare(&project.python);
    command.args(["-c", code, name, entry_points]);
    for (path, text) in files {
        command.args([path, text]);
    }
    run(command.current_dir(project.path(""))).ok();
}

/// `packager` in the project's directory, with the Python and the cache of its builds.
fn packager(project: &Project, arguments: &[&str]) -> Command {
    let build = project.build_command("app.toml");
    let mut command = Command::new(build.get_program());
    for (name, value) in build.get_envs() {
        command.env(name, value.unwrap());
    }
    command.args(arguments).current_dir(project.path(""));
    command
}
