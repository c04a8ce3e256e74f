//! Recognises the copies of a bundle that `venv` makes for an environment's interpreter.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether `program` is an interpreter of an environment whose base is spelled with `marker`, as
/// only a bundle's is. A bundle that is merely installed in an environment stays the app.
pub fn has_interpreter(program: &Path, marker: &[u8]) -> bool {
    let (Some(directory), Some(name)) = (program.parent(), program.file_name()) else {
        return false;
    };
    if !directory.ends_with("bin") {
        return false;
    }
    let path = directory.with_file_name("pyvenv.cfg");
    // Another user must not be able to make an interpreter of a program, as in `/tmp/bin`.
    let has_same_owner = fs::metadata(&path)
        .is_ok_and(|status| fs::metadata(program).is_ok_and(|it| it.uid() == status.uid()));
    has_same_owner && fs::read(&path).is_ok_and(|text| names_interpreter(&text, name, marker))
}

fn names_interpreter(configuration: &[u8], name: &OsStr, marker: &[u8]) -> bool {
    let is_from_bundle = value(configuration, b"home").is_some_and(|it| it.starts_with(marker));
    let base = value(configuration, b"executable").unwrap_or_default();
    let is_named_as_base = Path::new(OsStr::from_bytes(base)).file_name() == Some(name);
    is_from_bundle && (is_named_as_base || is_name_of_python(name.as_bytes()))
}

/// `python`, `python3` or `python3.13`, and the `𝜋thon` that 3.14 adds.
fn is_name_of_python(name: &[u8]) -> bool {
    match name.strip_prefix(b"python") {
        Some(version) => version.iter().all(|byte| b"0123456789.t".contains(byte)),
        None => name == "𝜋thon".as_bytes(),
    }
}

fn value<'a>(configuration: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    for line in configuration.split(|&byte| byte == b'\n') {
        if let Some(rest) = line.trim_ascii().strip_prefix(key)
            && let Some(value) = rest.trim_ascii().strip_prefix(b"=")
        {
            return Some(value.trim_ascii());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_that_venv_gives_count_and_only_with_a_bundle_for_a_base() {
        let check =
            |text: &str, name: &str| names_interpreter(text.as_bytes(), name.as_ref(), b"/marker");
        let ours = "home = /marker/opt\r\nexecutable = /marker/opt/my tool\r\n";
        for name in ["python", "python3.13", "my tool"] {
            assert!(check(ours, name), "{name}");
        }
        assert!(!check(ours, "other") && !check(ours, "python-tool"));
        assert!(!check("home = /usr/bin\n", "python"));
    }
}
