//! The command line, and a build up to the choice of its Python.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;

use crate::sandbox::Sandbox;

fn build(app_toml: &str) -> String {
    Sandbox::new(&[("app.toml", app_toml), ("main.py", "")]).run("build")
}

#[test]
fn mistakes_in_the_configuration_show_their_line() {
    assert_snapshot!(
        "misspelt_key",
        build("\u{feff}[app]\r\nscirpt = \"main.py\"\r\n")
    );
    assert_snapshot!("wrong_table", build("[bundle]\nfast-exit = true\n"));
    assert_snapshot!(
        "two_starts",
        build("[app]\nmodule = \"a\"\nscript = \"main.py\"\n")
    );
    assert_snapshot!("missing_script", build("[app]\nscript = \"mian.py\"\n"));
    assert_snapshot!("syntax", build("[app]\nname = hello\n"));
    let script =
        "\"\"\"Doc.\"\"\"\n# /// script\n# [tool.packager.bundle]\n# stdlib = \"some\"\n# ///\n";
    assert_snapshot!(
        "script_metadata",
        Sandbox::new(&[("tool.py", script)]).run("build tool.py")
    );
}

#[test]
fn bad_arguments_are_explained() {
    let sandbox = Sandbox::new(&[("main.py", "")]);
    let commands = [
        "build",
        "build gone.py",
        "build main.py -o main.py",
        "build main.py -o .",
        "build main.py --python 3.9",
        "build main.py -q",
    ];
    assert_snapshot!(
        "bad_arguments",
        commands
            .map(|command| format!("$ {command}\n{}", sandbox.run(command)))
            .join("\n")
    );
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_file() {
    let sandbox = Sandbox::new(&[("app.toml", "python.distribution = 'from-file'")]);
    let variable = [("PACKAGER_PYTHON", "from-variable")];
    assert!(sandbox.run("build").contains("`from-file`"));
    assert!(
        sandbox
            .run_with("build", &variable)
            .contains("`from-variable`")
    );
    assert!(
        sandbox
            .run_with("build --python from-flag", &variable)
            .contains("`from-flag`")
    );
}

/// With no uv to be had, a build of this stops right after it has chosen its Python.
const STOPS_EARLY: (&str, &str) = ("app.toml", "app.requirements = ['alpha']");
const NO_UV: [(&str, &str); 1] = [("UV", "absent")];

#[test]
fn the_fallback_is_announced_and_prefers_conda() {
    let sandbox = Sandbox::new(&[STOPS_EARLY]);
    sandbox.link_python("python3");
    let output = sandbox.run_with("build", &NO_UV);
    assert!(
        output.contains("note: cannot download") && output.contains("; using CPython 3."),
        "{output}"
    );
    assert!(!sandbox.run_with("build --quiet", &NO_UV).contains("note:"));

    let conda = "#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >> calls\n\
        while [ $1 != --prefix ]; do shift; done\n\
        mkdir -p \"$2/bin\" && ln -s \"$HOME/python3\" \"$2/bin\"\n";
    std::fs::write(sandbox.root.join("micromamba"), conda).unwrap();
    std::fs::set_permissions(
        sandbox.root.join("micromamba"),
        std::fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    for _ in 0..2 {
        let output = sandbox.run_with("build", &NO_UV);
        assert!(
            output.contains("; using conda-forge's CPython 3.13"),
            "{output}"
        );
    }
    let calls = std::fs::read_to_string(sandbox.root.join("calls")).unwrap();
    assert!(
        calls.lines().count() == 1 && calls.ends_with("python=3.13\n"),
        "{calls}"
    );
}

#[test]
fn an_install_of_uvs_spares_the_download() {
    let sandbox = Sandbox::new(&[STOPS_EARLY]);
    sandbox.link_python(".local/share/uv/python/cpython-3.13.18-linux-x86_64-gnu/bin/python3");
    let output = sandbox.run_with("build --verbose", &NO_UV);
    assert!(
        output.contains("Using CPython") && output.contains("ms  Finding Python"),
        "{output}"
    );
    assert!(!output.contains("note:"), "{output}");
}

#[test]
fn cleaning_the_cache_spares_other_files() {
    let sandbox = Sandbox::new(&[STOPS_EARLY, (".cache/packager/python/mine", "")]);
    sandbox.link_python("python3");
    sandbox.run_with("build --python python3", &NO_UV);
    assert_eq!(sandbox.run("cache dir"), "exit 0\n[ROOT]/.cache/packager\n");
    assert!(sandbox.run("cache info").contains("probes"));
    assert!(sandbox.run("cache clean").starts_with("exit 0\nRemoved"));
    assert!(!sandbox.run("cache info").contains("probes"));
    assert!(sandbox.root.join(".cache/packager/python/mine").exists());
}

#[test]
fn no_color_beats_forced_colour() {
    let sandbox = Sandbox::new(&[]);
    assert!(
        sandbox
            .run_with("build", &[("CLICOLOR_FORCE", "1")])
            .contains('\x1b')
    );
    assert!(
        !sandbox
            .run_with("build", &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")])
            .contains('\x1b')
    );
}

#[test]
fn help_has_examples_and_completions_have_options() {
    let sandbox = Sandbox::new(&[]);
    assert!(sandbox.run("--help").contains("Examples:"));
    assert!(sandbox.run("completions bash").contains("--offline"));
}
