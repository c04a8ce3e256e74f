//! Finds the Debian packages that own the libraries which come from the system.

use std::path::Path;

use super::project::{Project, ThirdPartyFile, purl, read_license};
use crate::host;
use crate::process;

/// Changes whenever a package is installed.
pub const STATUS: &str = "/var/lib/dpkg/status";

pub fn projects(files: &[ThirdPartyFile]) -> Vec<Project> {
    let mut projects: Vec<Project> = Vec::new();
    for file in files.iter().filter(|file| file.is_library) {
        let Some(package) = owner(file.source) else {
            continue;
        };
        // The name may be followed by an architecture, as in `zlib1g:amd64`.
        let name = package.split(':').next().unwrap_or(&package);
        if let Some(known) = projects.iter_mut().find(|project| project.name == name) {
            known.libraries.push(file.path.to_string());
            continue;
        }
        let copyright = read_license(&Path::new("/usr/share/doc").join(name).join("copyright"));
        let version = query(&["--show", "--showformat=${Version}", &package]);
        let release = vendor().zip(version.as_ref());
        projects.push(Project {
            name: name.to_owned(),
            purl: release.map(|(vendor, version)| purl(&format!("deb/{vendor}"), name, version)),
            version,
            license: copyright.as_deref().and_then(main_license),
            libraries: vec![file.path.to_string()],
            texts: copyright.into_iter().collect(),
            ..Project::default()
        });
    }
    projects
}

/// Such as `debian` or `ubuntu`. Without it, a package has no address.
fn vendor() -> Option<String> {
    let release = fs_err::read_to_string("/etc/os-release").ok()?;
    let id = release.lines().find_map(|line| line.strip_prefix("ID="))?;
    Some(id.trim_matches('"').to_owned())
}

fn owner(file: &Path) -> Option<String> {
    // No package owns a file that is gone.
    let real = host::real_path(file).ok()?;
    if !real.starts_with("/usr") && !real.starts_with("/lib") {
        return None;
    }
    let real = real.to_str()?;
    // dpkg may know a file by the path that it had before `/lib` moved into `/usr`.
    let former = real.strip_prefix("/usr").unwrap_or(real);
    let answer = query(&["--search", real, former])?;
    let line = answer.lines().find(|line| !line.starts_with("diversion"))?;
    let (package, _path) = line.split_once(": ")?;
    Some(package.to_owned())
}

/// `None` if `dpkg-query` cannot be run, as on any system that is not Debian's kind.
fn query(arguments: &[&str]) -> Option<String> {
    let mut command = process::command(Path::new("/usr/bin/dpkg-query"));
    let finished = process::run(command.args(arguments)).ok()?;
    Some(finished.stdout)
}

/// The licence of `Files: *` in a machine-readable copyright file.
fn main_license(copyright: &str) -> Option<String> {
    let name = copyright
        .lines()
        .skip_while(|line| line.trim_end() != "Files: *")
        .find_map(|line| line.strip_prefix("License:"))?;
    Some(name.trim().to_owned())
}
