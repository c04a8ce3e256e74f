//! What takes minutes: huge inputs, each way to install `packager`, and a replica of the default
//! distribution.

mod replica;

use std::path::Path;
use std::process::Command;

use crate::building::build_after;
use crate::harness::{PYTHON, Project, bare, repository, run};

#[test]
#[ignore = "slow"]
fn a_file_over_4_gib_is_streamed() {
    let code = "import os\nwith open(os.path.dirname(__file__) + '/huge', 'rb') as f: print(f.seek(-3, 2), f.read())";
    let project = Project::script("sources = ['.']", code);
    let file = std::fs::File::create(project.path("huge")).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, b"end", 5 << 30).unwrap();
    // The limit on data is far below the file's size.
    run(build_after(&project, "ulimit -d 1000000").env("RAYON_NUM_THREADS", "2")).ok();
    assert_eq!(run(&mut bare(project.output())).ok(), "5368709120 b'end'\n");
}

#[test]
#[ignore = "slow"]
fn a_million_files_are_bundled() {
    let code = "import os\ndata = os.path.dirname(__file__) + '/data'\n\
        print(sum(len(names) for _, _, names in os.walk(data)), open(data + '/999/999999').read())";
    let project = Project::script("sources = ['.']", code);
    for number in 0..1_000_000 {
        project.write(
            format!("data/{}/{number}", number / 1000),
            if number % 1000 == 999 { "last" } else { "" },
        );
    }
    assert_eq!(project.build_and_run().ok(), "1000000 last\n");
}

#[test]
#[ignore = "slow, and needs git and uv"]
fn every_way_to_install_works_without_the_checkout() {
    let project = Project::script("", "print('installed')");
    let place = |name: &str| project.outside(name);
    let (checkout, target) = (
        place("checkout"),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("installs"),
    );
    let succeed = |command: &mut Command| {
        run(command
            .env("CARGO_TARGET_DIR", &target)
            .current_dir(place("")))
        .ok()
    };
    succeed(
        Command::new("git")
            .args(["clone", "--quiet"])
            .arg(repository())
            .arg(&checkout),
    );
    let cargo_install = |root: &str| {
        let mut command = Command::new(env!("CARGO"));
        command
            .args(["install", "--locked", "--root"])
            .arg(place(root));
        command
    };
    succeed(
        cargo_install("by-path")
            .arg("--path")
            .arg(checkout.join("packager")),
    );
    succeed(
        Command::new("uv")
            .args(["build", "--wheel", "-o", "wheels", "--python"])
            .arg(&*PYTHON)
            .arg(&checkout),
    );
    succeed(cargo_install("by-url").args([
        "--git",
        &format!("file://{}", checkout.display()),
        "packager",
    ]));
    let wheel = fs_err::read_dir(place("wheels"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    succeed(Command::new(&*PYTHON).args(["-m", "venv", "by-wheel"]));
    succeed(
        Command::new(place("by-wheel/bin/pip"))
            .arg("install")
            .args(wheel.filter(|it| it.extension().is_some())),
    );

    fs_err::remove_dir_all(&checkout).unwrap();
    for root in ["by-path", "by-url", "by-wheel"] {
        let mut build = bare(place(root).join("bin/packager"));
        build
            .arg("build")
            .arg(project.path("app.toml"))
            .arg("--python")
            .arg(&*PYTHON);
        run(build
            .arg("-o")
            .arg(place(root).join("app"))
            .env("PACKAGER_CACHE_DIR", place("cache")))
        .ok();
        assert_eq!(run(&mut bare(place(root).join("app"))).ok(), "installed\n");
    }
}
