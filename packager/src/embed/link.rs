//! The linker's arguments for a program that is its own Python interpreter.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::process;
use crate::python::{Dependency, StaticLibrary};
use crate::report::{Report, hinted};

const OPTIONS: [&str; 3] = [
    // Native modules look in the program for Python's symbols, the libc functions that serve the
    // bundle, and the loader's callback.
    "-Wl,--export-dynamic",
    // conda-forge's objects also hold intermediate code, for a GCC that this machine lacks.
    "-fno-lto",
    // Those objects call a function of old glibcs that does nothing. Any harmless one will do.
    "-Wl,--defsym=__warn_memset_zero_len=Py_IsInitialized",
];

/// `archive` is the copy of `library`'s archive to link.
pub fn emit(archive: &Path, library: &StaticLibrary, out: &Path, report: &Report) -> Result<()> {
    // Rust asks for `-lgcc_s`, which hosts may lack. The linker finds this script first, and takes
    // the static unwinder.
    let search = out.join("link");
    fs_err::create_dir_all(&search)?;
    fs_err::write(search.join("libgcc_s.a"), "INPUT(-lgcc_eh -lgcc)\n")?;
    println!("cargo::rustc-link-search=native={}", search.display());

    for dependency in &library.dependencies {
        if let Dependency::Shared(name) = dependency {
            report.warn(format_args!(
                "there is no `lib{name}.a`, so the program will need `lib{name}.so` on its host"
            ));
        }
    }
    let objects = index_objects(&library.objects, out)?;
    for argument in arguments(archive, objects.as_deref(), &library.dependencies) {
        println!("cargo::rustc-link-arg={argument}");
    }
    Ok(())
}

/// Lists the objects in a thin archive, from which the linker takes those that libpython lacks.
fn index_objects(objects: &[PathBuf], out: &Path) -> Result<Option<PathBuf>> {
    if objects.is_empty() {
        return Ok(None);
    }
    let archive = out.join("libpython-objects.a");
    if archive.exists() {
        fs_err::remove_file(&archive)?;
    }
    let mut command = process::command(Path::new("ar"));
    let finished = process::run(command.arg("qcsT").arg(&archive).args(objects))?;
    if !finished.succeeded {
        let cause = format!(
            "`ar` could not list the objects of `PYTHON.json`:{}",
            process::quote(&finished.stderr)
        );
        return Err(hinted(
            cause,
            "use a complete `full` archive of python-build-standalone",
        ));
    }
    Ok(Some(archive))
}

fn arguments(archive: &Path, objects: Option<&Path>, dependencies: &[Dependency]) -> Vec<String> {
    let mut arguments = OPTIONS.map(String::from).to_vec();
    // Native modules use parts of libpython that the program does not.
    arguments.push("-Wl,--whole-archive".to_owned());
    arguments.push(archive.display().to_string());
    arguments.push("-Wl,--no-whole-archive".to_owned());

    arguments.push("-Wl,--start-group".to_owned());
    arguments.extend(objects.map(|path| path.display().to_string()));
    for dependency in dependencies {
        match dependency {
            Dependency::Glibc(name) | Dependency::Shared(name) => {
                arguments.push(format!("-l{name}"))
            }
            Dependency::Static(path) => {
                arguments.push(path.display().to_string());
                // If exported, this library's symbols would replace those of a wheel's own copy.
                let name = path.file_name().unwrap_or_default();
                arguments.push(format!("-Wl,--exclude-libs={}", name.display()));
            }
        }
    }
    // Rust's own `-lc` comes too early for GNU ld.
    arguments.extend(["-lc", "-lgcc", "-Wl,--end-group"].map(String::from));
    arguments
}
