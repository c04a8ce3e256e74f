//! What comes along with a lone script, and the warnings of imports that will fail.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{Finished, Project, bare, run};

const SMALL: &str = "# /// script\n# [tool.packager.bundle]\n# stdlib = 'used'\n# ///\n";

fn build_script(project: &Project, script: &str) -> String {
    let built = run(&mut project.build_command(script));
    assert!(built.status.success(), "{built:?}");
    built.stderr
}

fn packager(command: &str, project: &Project) -> Command {
    let mut packager = bare(env!("CARGO_BIN_EXE_packager"));
    packager.arg(command).arg(project.output());
    packager
}

/// The files under `app/` in the bundle, without their bytecode.
fn own_files(project: &Project) -> Vec<String> {
    let listed = run(packager("inspect", project).args(["--json", "--all"])).ok();
    let summary: serde_json::Value = serde_json::from_str(&listed).unwrap();
    let rows = summary["sizes"].as_array().unwrap().iter();
    let paths = rows.filter_map(|row| row["path"].as_str().unwrap().strip_prefix("app/"));
    let files = paths.filter(|it| !it.is_empty() && !it.ends_with('/') && !it.ends_with(".pyc"));
    let mut files: Vec<_> = files.map(str::to_owned).collect();
    files.sort();
    files
}

fn assert_runs_as_on_stock(project: &Project, script: &str) -> String {
    let stock = run(bare(&project.python).arg(project.path(script))).ok();
    fs_err::rename(project.path(""), project.outside("moved")).unwrap();
    assert_eq!(run(&mut bare(project.output())).ok(), stock);
    fs_err::rename(project.outside("moved"), project.path("")).unwrap();
    stock
}

#[test]
fn a_script_brings_what_it_imports_and_nothing_else() {
    let main = "import colorsys, errno, importlib, json, pathlib, helper, shop\n\
        from tools.text import words\n\
        # importlib.import_module('diary')\n\
        def late():\n    import later\n    return later.value\n\
        if __name__ == '__main__':\n    import last\n\
        plugin = importlib.import_module('plugin')\n\
        for name in ('a', 'b'): print(importlib.import_module(f'extras.{name}').__name__)\n\
        print(colorsys.mine, errno.ENOENT, json.dumps(1), helper.value, late(), words, \
              shop.price)\n\
        settings = pathlib.Path(__file__).with_name('settings.ini')\n\
        served = 'server:app'\n";
    let read = "import pathlib\n\
        def read(file, name): return (pathlib.Path(file).parent / name).read_text()";
    let bundled = [
        ("colorsys.py", "mine = 'shadows the standard one'"),
        ("deeper.py", read),
        ("extras/a.py", ""),
        ("extras/b.py", ""),
        ("helper.py", "\u{feff}import deeper, local\r\nvalue = 1\r\n"),
        ("last.py", ""),
        ("later.py", "value = 2"),
        ("local.py", ""),
        ("main.py", &format!("{SMALL}{main}")),
        ("plugin.py", ""),
        ("shop/__init__.py", "from .cart import price"),
        (
            "shop/cart.py",
            "import deeper\nprice = deeper.read(__file__, 'data/price')",
        ),
        ("shop/data/price", "3"),
        ("shop/server.key", ""),
        ("tools/sibling.py", "from deeper import read"),
        (
            "tools/text.py",
            "from .sibling import read\nwords = read(__file__, 'words.txt')",
        ),
        ("tools/words.txt", "four"),
    ];
    let project = Project::new("", &bundled);
    for name in [
        ".ssh/id_rsa",
        "diary.py",
        "errno.py",
        "json/taxes.json",
        "requirements.txt",
        "server.py",
        "settings.ini",
        "shop/.env",
        "tools/unused.py",
    ] {
        project.write(name, "private");
    }
    project.write(".gitignore", "local.py\n");

    let said = build_script(&project, "main.py");
    assert_eq!(own_files(&project), bundled.map(|(name, _)| name));
    assert_eq!(
        assert_runs_as_on_stock(&project, "main.py"),
        "extras.a\nextras.b\nshadows the standard one 2 1 1 2 four 3\n"
    );
    for words in [
        "note: bundling what the script imports: `colorsys.py`, `deeper.py`,",
        "note: left out what no import leads to: `server.py`, `settings.ini`, `tools/unused.py`\n",
        "note: left out `shop/.env` (may hold secrets)",
        "private keys or credentials: `shop/server.key`\n",
        "what git ignores: `local.py`\n",
        "warning: the requirements file beside the script is not used: `requirements.txt`\n",
    ] {
        assert!(said.contains(words), "{words}\n{said}");
    }
    assert!(!said.contains("not in the bundle"), "{said}");
}

#[test]
#[ignore = "builds several bundles"]
fn a_linked_script_brings_native_modules_and_follows_edits() {
    let module = "#include <stddef.h>\n\
        extern void *PyModule_Create2(void *, int);\n\
        extern int PyModule_AddIntConstant(void *, const char *, long), answer(void);\n\
        static struct { size_t head[5]; const char *name, *doc; long size; void *rest[5]; }\n\
            definition = {{1}, \"fast\", NULL, -1};\n\
        void *PyInit_fast(void) { void *module = PyModule_Create2(&definition, 3);\n\
            PyModule_AddIntConstant(module, \"answer\", answer()); return module; }";
    let main = format!("{SMALL}import fast, helper\nprint(fast.answer, helper.value)");
    let project = Project::new(
        "",
        &[("real/main.py", &main), ("real/helper.py", "value = 1")],
    );
    project.write("real/fast.c", module);
    project.write("real/libs/answer.c", "int answer(void) { return 42; }");
    let compile = "cc -shared -fPIC -o libs/libanswer.so libs/answer.c && \
        cc -shared -fPIC -o fast.abi3.so fast.c -Llibs -lanswer '-Wl,-rpath,$ORIGIN/libs'";
    run(bare("sh")
        .args(["-c", compile])
        .current_dir(project.path("real")))
    .ok();
    symlink("real/main.py", project.path("tool.py")).unwrap();

    build_script(&project, "tool.py");
    assert_eq!(assert_runs_as_on_stock(&project, "tool.py"), "42 1\n");
    let expected = ["fast.abi3.so", "helper.py", "libs/libanswer.so", "tool.py"];
    assert_eq!(own_files(&project), expected);

    project.write("real/helper.py", "from added import value");
    project.write("real/added.py", "value = 2");
    build_script(&project, "tool.py");
    assert_eq!(run(&mut bare(project.output())).ok(), "42 2\n");

    fs_err::remove_file(project.output()).unwrap();
    let mut overwrite = bare(env!("CARGO_BIN_EXE_packager"));
    let template = project.build_command("tool.py");
    overwrite.envs(
        template
            .get_envs()
            .map(|(name, value)| (name, value.unwrap())),
    );
    overwrite.arg("build").arg(project.path("tool.py"));
    let added = project.path("real/added.py");
    run(overwrite.arg("-o").arg(&added)).fails_with("would overwrite an input");
    assert_eq!(fs_err::read_to_string(added).unwrap(), "value = 2");
}

#[test]
#[ignore = "builds a bundle"]
fn exclude_applies_to_neighbours_and_a_used_requirements_file_is_not_pointed_out() {
    let settings = "exclude = ['helper.py']\nrequirements-file = 'requirements.txt'\n\
        [bundle]\nstdlib = 'used'";
    let project = Project::script(settings, "import other\nimport helper");
    for name in ["helper.py", "other.py", "requirements.txt"] {
        project.write(name, "");
    }
    let built = project.try_build();
    assert_eq!(missing_imports(&built), ["main.py:2 helper"]);
    assert!(!built.stderr.contains("is not used"), "{built:?}");
    assert_eq!(own_files(&project), ["main.py", "other.py"]);
}

/// Each warning as `FILE:LINE MODULE`.
fn missing_imports(built: &Finished) -> Vec<String> {
    assert!(built.status.success(), "{built:?}");
    let warnings = built
        .stderr
        .lines()
        .filter(|it| it.contains("not in the bundle"));
    let parts = warnings.map(|line| line.split('`').collect::<Vec<_>>());
    parts.map(|it| format!("{} {}", it[1], it[3])).collect()
}

const GUARDED: &str = r#"import contextlib, importlib, os.path, sys
import __main__, _thread, collections.abc
import typing as t
from os.path import join
from hooked import anything
import beyond_pth, aliased, from_vendor
try:
    import absent
    import optional
except (ImportError, OSError):
    try:
        importlib.import_module("shop.optional")
    except Exception:
        pass
with contextlib.suppress(ImportError):
    import absent
if t.TYPE_CHECKING:
    import absent
if sys.platform == "win32":
    import windows
elif sys.version_info < (3,):
    import absent
def export():
    import absent
with contextlib.suppress(ImportError):
    import refuses
BACKENDS = {"nt": "shop.registry"}
if __name__ == "__main__":
    import absent
"#;

#[test]
#[ignore = "builds a package and a bundle"]
fn only_imports_that_are_sure_to_fail_are_warned_of() {
    let main = "import paths, guarded\n\
        def main():\n    import in_main\n\
        def command():\n    import shop.lazy\n\
        URLS = 'shop.urls'\n\
        if __name__ == '__main__':\n    print('guarded is fine', flush=True)\n    \
            import when_run\n    import own\n";
    let settings = "sources = ['.']\nexclude = ['library']\n\
        requirements = ['./library/hooks-1.0-py3-none-any.whl']\n\
        [bundle]\nstdlib = 'used'";
    let project = Project::script(settings, main);
    let own = "import first.inner\nfrom shop import gone, cart, NAME\nimport json.nothing\n\
        try:\n    import past_handler\nexcept KeyboardInterrupt:\n    pass\n\
        import importlib\nimportlib.import_module('by_call')\nimport first";
    let paths = "import os, sys, types\n\
        sys.path.append(os.path.join(os.path.dirname(__file__), 'vendor'))\n\
        sys.modules['aliased'] = types.ModuleType('aliased')";
    for (name, text) in [
        ("own.py", own),
        ("paths.py", paths),
        ("guarded.py", GUARDED),
        ("vendor/from_vendor.py", ""),
        ("optional.py", "import absent"),
        ("windows.py", "import absent"),
        (
            "refuses.py",
            "import os\nif os.name != 'nt':\n    raise ImportError\nimport absent",
        ),
        ("shop/__init__.py", "NAME = 1"),
        ("shop/cart.py", ""),
        ("shop/optional.py", "import absent"),
        ("shop/registry.py", "import winreg, absent"),
        ("shop/lazy.py", "\nimport in_lazy_module"),
        ("shop/urls.py", "import in_named_module"),
        ("tests/test_shop.py", "import absent"),
        ("docs/conf.py", "import absent"),
    ] {
        project.write(name, text);
    }
    let hook = "import sys, types\n\
        sys.modules['hooked'] = types.ModuleType('hooked'); sys.modules['hooked'].anything = 1";
    let files = [
        ("hooks.pth", "more\nimport hook\n"),
        ("hook.py", hook),
        ("more/beyond_pth.py", ""),
    ];
    crate::audit::write_wheel(&project, "library", "hooks", "", &files);

    let built = project.try_build();
    let expected = [
        "own.py:9 by_call",
        "own.py:1 first",
        "shop/lazy.py:2 in_lazy_module",
        "main.py:3 in_main",
        "shop/urls.py:1 in_named_module",
        "own.py:3 json.nothing",
        "own.py:5 past_handler",
        "own.py:2 shop.gone",
        "main.py:9 when_run",
    ];
    assert_eq!(missing_imports(&built), expected);
    assert!(built.stderr.contains(", as does 1 other line: `first`\n"));
    let ran = run(&mut bare(project.output()));
    assert_eq!(ran.stdout, "guarded is fine\n", "{ran:?}");
    ran.fails_with("No module named 'when_run'");
}

#[test]
#[ignore = "builds a package and a bundle"]
fn a_projects_own_package_is_checked_too() {
    let manifest = "[project]\nname = 'tool'\nversion = '1'\nscripts.tool = 'tool:main'\n\
        [build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n\
        [tool.packager.bundle]\nstdlib = 'used'";
    let code = "import forgotten\ndef main():\n    import also\n\
        if __name__ == '__main__':\n    import absent";
    let backend = include_str!("../../packager/tests/wheel_backend.py");
    let files = [
        ("pyproject.toml", manifest),
        ("tool.py", code),
        ("backend.py", backend),
    ];
    let built = run(&mut Project::new("", &files).build_command("pyproject.toml"));
    assert_eq!(
        missing_imports(&built),
        ["tool.py:3 also", "tool.py:1 forgotten"]
    );
}
