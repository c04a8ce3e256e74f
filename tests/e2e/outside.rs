//! Other programs and the kernel see bundled files, which are placed in the store for them.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::harness::{PYTHON, Project, bare, run};
use crate::sample::{DEFAULT, Sample};

/// A case of the sample, with a cache of its own.
fn with_cache(sample: &Sample, case: &str, cache: &Path) -> Command {
    let mut command = sample.command(case);
    command.env("XDG_CACHE_HOME", cache);
    command
}

fn stock(case: &str) -> String {
    run(&mut DEFAULT.stock_command(case)).ok()
}

/// The files of all slots, by their paths in the bundle.
fn placed(cache: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(cache).sort_by_file_name() {
        let entry = entry.unwrap();
        let path = entry.path().strip_prefix(cache).unwrap().to_string_lossy();
        if let Some((_, path)) = path.split_once("/root/")
            && !entry.file_type().is_dir()
        {
            paths.push(path.to_owned());
        }
    }
    paths
}

#[test]
fn each_way_out_of_the_bundle_works_as_from_disk() {
    DEFAULT.check_module("outside", |_| {});
}

#[test]
fn nothing_is_written_until_it_is_needed_and_then_only_its_unit() {
    let cache = tempfile::tempdir().unwrap();
    let start = |case| run(&mut with_cache(&DEFAULT, case, cache.path())).ok();
    start("children.same_multiprocessing");
    start("outside.only_a_path_to_nothing_is_left_alone");
    assert_eq!(fs_err::read_dir(cache.path()).unwrap().count(), 0);

    let case = "outside.use_from_the_smallest_stack";
    assert_eq!(start(case), stock(case));
    let files = placed(cache.path());
    assert!(
        files
            .iter()
            .any(|path| path.ends_with("tools/neighbour.sh"))
    );
    assert!(
        files
            .iter()
            .all(|path| !path.ends_with("/os.py") && !path.ends_with(".pyc"))
    );
    let store = fs_err::metadata(cache.path().join("pyembed")).unwrap();
    assert_eq!(store.mode() & 0o777, 0o700);
}

#[test]
fn the_store_may_have_any_name() {
    let scratch = tempfile::tempdir().unwrap();
    let cache = scratch.path().join("it's a \"caf\u{e9}\" $HOME");
    let case = "outside.use_each_kind";
    let mut command = with_cache(&DEFAULT, case, &cache);
    assert_eq!(run(&mut command).ok(), stock(case));
    assert!(!placed(&cache).is_empty());
}

#[test]
fn what_a_cleaner_deletes_is_put_back() {
    let cache = tempfile::tempdir().unwrap();
    let start = |case| run(&mut with_cache(&DEFAULT, case, cache.path()));
    let repaired = start("outside.survive_a_cleaner").ok();
    assert_eq!(repaired, "hello from with-neighbour\n".repeat(4));

    let mut show = with_cache(&DEFAULT, "outside.show_placed", cache.path());
    let neighbour = run(show.arg("tools/neighbour.sh")).ok();
    fs_err::remove_file(neighbour.trim()).unwrap();
    let case = "outside.same_programs_with_neighbours";
    assert_eq!(start(case).ok(), stock(case));
}

#[test]
#[ignore = "starts some hundred processes"]
fn a_hundred_starts_at_once_and_kills_at_any_moment_leave_whole_files() {
    let case = "outside.use_large_files";
    let expected = stock(case);
    let cache = tempfile::tempdir().unwrap();
    let start = || {
        let mut command = Command::new(&DEFAULT.bundle);
        command.arg(case).env("XDG_CACHE_HOME", cache.path());
        command.stdout(Stdio::piped()).spawn().unwrap()
    };
    for child in (0..100).map(|_| start()).collect::<Vec<_>>() {
        assert_eq!(
            child.wait_with_output().unwrap().stdout,
            expected.as_bytes()
        );
    }
    for milliseconds in [10, 15, 20, 30, 45, 70, 100, 150] {
        fs_err::remove_dir_all(cache.path().join("pyembed")).unwrap();
        // The work is done in a child of `vfork`, so the whole group is killed.
        let limit = format!("{}", Duration::from_millis(milliseconds).as_secs_f32());
        let mut killed = bare("timeout");
        killed
            .args(["--signal=KILL", &limit])
            .arg(&DEFAULT.bundle)
            .arg(case);
        run(killed.env("XDG_CACHE_HOME", cache.path()));
        assert_eq!(
            run(&mut with_cache(&DEFAULT, case, cache.path())).ok(),
            expected
        );
    }
}

const TOOL: &str = r##"
import zipfile
files = {
    "tool/__init__.py": "def main(): print('tool', __file__)",
    "tool/data.txt": "data",
    "tool-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1",
    "tool-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
    "tool-1.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main",
}
files["tool-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
with zipfile.ZipFile("tool-1-py3-none-any.whl", "w") as wheel:
    for name, text in files.items():
        wheel.writestr(name, text)
"##;

fn with_tool(tables: &str, script: &str) -> Project {
    let config = format!("requirements = ['./tool-1-py3-none-any.whl']\n[bundle]\n{tables}");
    let project = Project::script(&config, script);
    run(bare(&*PYTHON)
        .args(["-c", TOOL])
        .current_dir(project.path("")))
    .ok();
    project
}

#[test]
#[ignore = "builds a bundle with a package"]
fn a_shell_finds_a_packages_command_and_that_imports_from_memory() {
    let script = "import os, sysconfig\n\
        os.environ['PATH'] += ':' + sysconfig.get_path('scripts')\n\
        os.system('tool')";
    let project = with_tool("stdlib = 'used'", script);
    let bundle = project.build();
    for name in ["cache", "with space"] {
        let cache = project.outside(name);
        let printed = run(bare(&bundle).env("XDG_CACHE_HOME", &cache)).ok();
        assert!(printed.starts_with("tool /__bundle__/lib/"), "{printed}");
        assert!(placed(&cache).iter().all(|path| path.starts_with("bin/")));
    }
}

#[test]
#[ignore = "builds three releases"]
fn releases_share_what_is_unchanged_and_idle_ones_go() {
    let script = "import os, tool; os.system(f'echo {tool.__path__[0]}/data.txt')";
    let project = with_tool("stdlib = 'used'", script);
    let cache = project.outside("cache");
    let release = |number: u32| {
        project.write("main.py", format!("{script} # {number}"));
        let printed = run(bare(project.build()).env("XDG_CACHE_HOME", &cache)).ok();
        PathBuf::from(printed.trim())
    };
    let inode = |path: &Path| fs_err::metadata(path).unwrap().ino();
    let (first, second) = (release(1), release(2));
    assert!(first != second && inode(&first) == inode(&second));

    let used = first.ancestors().find(|it| it.ends_with("root")).unwrap();
    let used = used.with_file_name("used");
    run(Command::new("touch").args(["-d", "31 days ago"]).arg(used)).ok();
    let third = release(3);
    assert!(!first.exists() && inode(&second) == inode(&third));
    assert_eq!(fs_err::read_to_string(third).unwrap(), "data");
}

#[test]
#[ignore = "builds the sample again"]
fn in_memory_nothing_is_written_and_nothing_is_silently_wrong() {
    let sample = Sample::build("memory", &PYTHON, "[bundle]\nfiles = 'memory'");
    let cache = tempfile::tempdir().unwrap();
    let mut command = with_cache(&sample, "outside.be_refused", cache.path());
    let finished = run(command.current_dir(cache.path()));
    assert_eq!(
        finished.stderr.matches("`files = \"auto\"`").count(),
        8,
        "{finished:?}"
    );
    finished.ok();
    sample.check_module("children", |command| {
        command.env("XDG_CACHE_HOME", cache.path());
    });
    assert_eq!(fs_err::read_dir(cache.path()).unwrap().count(), 0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn on_a_read_only_system_the_cause_is_named() {
    let mut command = bare("bwrap");
    command.args([
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--remount-ro",
        "/dev",
    ]);
    let finished = run(command.arg(&DEFAULT.bundle).arg("outside.be_refused"));
    assert_eq!(
        finished.stderr.matches("set `XDG_CACHE_HOME`").count(),
        8,
        "{finished:?}"
    );
    finished.ok();
}

#[test]
#[ignore = "places a whole standard library"]
fn on_disk_every_path_is_real_and_bytecode_stays_in_memory() {
    let sample = Sample::build("disk", &PYTHON, "[bundle]\nfiles = 'disk'");
    let scratch = tempfile::tempdir().unwrap();
    let cache = scratch.path().join("caf\u{e9}");
    let printed = run(&mut with_cache(
        &sample,
        "outside.read_by_system_call",
        &cache,
    ))
    .ok();
    assert!(printed.starts_with("alder"), "{printed}");
    assert!(
        printed.ends_with(" True True\nTrue ('OSError', 30)\n"),
        "{printed}"
    );
    for module in ["outside", "libraries"] {
        sample.check_module(module, |command| _ = command.env("XDG_CACHE_HOME", &cache));
    }
    let files = placed(&cache);
    assert!(files.iter().any(|path| path.ends_with("/os.py")));
    assert!(!files.iter().any(|path| path.contains("__pycache__")));
}

#[test]
#[ignore = "builds the sample again"]
fn extract_places_its_files_at_the_start_and_without_a_safe_home_in_a_temporary_directory() {
    let tables = "[bundle]\nextract = ['data/nested/**', 'data/large.zeros']";
    let sample = Sample::build("extract", &PYTHON, tables);
    let project = Project::new("", &[("shared/home/file", "")]);
    fs_err::set_permissions(project.path("shared"), PermissionsExt::from_mode(0o777)).unwrap();
    for home in [
        None,
        Some(project.path("absent")),
        Some(project.path("shared/home")),
    ] {
        let temporary = tempfile::tempdir().unwrap();
        let start = |case: &str| {
            // There is too little memory to hold the large file.
            let mut command = bare("prlimit");
            command.arg("--data=19000000").arg(&sample.bundle).arg(case);
            command.envs(home.iter().map(|home| ("HOME", home)));
            run(command.env("TMPDIR", temporary.path())).ok()
        };
        start("outside.only_a_path_to_nothing_is_left_alone");
        let files = placed(temporary.path());
        let names: Vec<_> = files
            .iter()
            .filter_map(|it| it.rsplit('/').next())
            .collect();
        assert_eq!(names, ["large.zeros", "deep.txt"]);
        assert_eq!(
            start("children.use_extracted"),
            stock("children.use_extracted")
        );
    }
    assert!(!project.path("absent").exists() && !project.path("shared/home/.cache").exists());
}

#[test]
fn memory_and_extract_contradict_each_other() {
    let project = Project::script("[bundle]\nfiles = 'memory'\nextract = ['*.py']", "");
    project.try_build().fails_with("app.toml:5:9");
}

#[test]
#[ignore = "builds two bundles"]
fn the_build_suggests_disk_for_a_library_in_go() {
    for (files, warns) in [("auto", true), ("disk", false)] {
        let config = format!("sources = ['.']\n[bundle]\nstdlib = 'used'\nfiles = '{files}'");
        let project = Project::script(&config, "");
        let compile = "echo 'void _cgo_topofstack(void) {}' | cc -shared -xc - -o libgo.so";
        run(bare("sh")
            .args(["-c", compile])
            .current_dir(project.path("")))
        .ok();
        let said = project.try_build().stderr;
        assert_eq!(
            said.contains("`app/libgo.so` is written in Go"),
            warns,
            "{said}"
        );
    }
}

#[test]
#[ignore = "builds a bundle with a package"]
fn on_disk_a_packages_files_are_real_too() {
    let project = with_tool(
        "stdlib = 'used'\nfiles = 'disk'",
        "import tool; print(tool.__file__)",
    );
    let cache = project.outside("cache");
    let printed = run(bare(project.build()).env("XDG_CACHE_HOME", &cache)).ok();
    let file = Path::new(printed.trim());
    assert!(file.starts_with(&cache) && file.is_file(), "{printed}");
}
