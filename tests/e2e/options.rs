//! The keys of `[bundle]`.

use pyembed_format::Bundle;

use crate::harness::{Project, bare, run};

fn size_of(project: &Project) -> u64 {
    project.output().metadata().unwrap().len()
}

#[test]
#[ignore = "takes several seconds"]
fn a_pruned_and_compressed_bundle_works_and_explains_what_it_lacks() {
    let code = "import importlib.util, sqlite3, sys, time\n\
        print(sqlite3.connect(':memory:').execute('select 1').fetchone(), time.strptime('2001', '%Y')[0], 'é'.encode('cp1252'))\n\
        print(importlib.util.find_spec('turtle'))\n__import__(sys.argv[1])";
    let project = Project::script(
        "[bundle]\nstdlib = 'used'\ncompression = 'max'\ninclude = ['colorsys']",
        code,
    );
    assert_eq!(
        run(bare(project.build()).arg("colorsys")).ok(),
        "(1,) 2001 b'\\xe9'\nNone\n"
    );
    let missing = run(bare(project.output()).arg("turtle"));
    missing.fails_with("ModuleNotFoundError: No module named 'turtle': it was left out");
    missing.fails_with("    __import__(sys.argv[1])");
    assert!(
        !run(bare(project.output()).arg("absent"))
            .stderr
            .contains("left out")
    );

    let full = Project::script("", code);
    full.build();
    assert!(size_of(&project) * 2 < size_of(&full));
}

#[test]
#[ignore = "takes several seconds"]
fn maximal_compression_keeps_every_standard_module_importable() {
    let code = "import marshal, sys\nmodule = __import__(sys.argv[1])\n\
        print(module.rgb_to_hsv(1, 0, 0), marshal.loads(module.__loader__.get_bytecode(sys.argv[1])).co_name)";
    let project = Project::script(
        "[bundle]\ncompression = 'max'\nexclude = ['*.so', '*.whl']",
        code,
    );
    assert_eq!(
        run(bare(project.build()).arg("colorsys")).ok(),
        "(0.0, 1.0, 1) <module>\n"
    );
}

#[test]
fn without_compression_every_file_is_raw() {
    let bytes =
        fs_err::read(Project::script("[bundle]\ncompression = 'none'", "").build()).unwrap();
    assert!(
        Bundle::find(&bytes)
            .unwrap()
            .entries()
            .map(Result::unwrap)
            .all(|entry| !entry.is_file() || entry.raw().is_some())
    );
}

#[test]
#[ignore = "takes several seconds"]
fn parts_of_the_bundle_can_be_excluded() {
    let project = Project::script("[bundle]\nexclude = ['lib/*/wsgiref']", "import wsgiref");
    project
        .build_and_run()
        .fails_with("No module named 'wsgiref'");
}

#[test]
fn patterns_for_stale_bytecode_spare_what_the_build_makes() {
    let code = "import json, os; print(os.path.exists(json.__cached__))";
    let project = Project::script(
        "[bundle]\nexclude = ['*.py[co]', '__pycache__', '.*', '*.script']",
        code,
    );
    assert_eq!(project.build_and_run().ok(), "True\n");
}

#[test]
#[ignore = "takes several seconds"]
fn excluding_what_the_interpreter_or_the_runtime_needs_fails_the_build() {
    Project::script("[bundle]\nexclude = ['encodings']", "")
        .try_build()
        .fails_with("interpreter does not start");
    Project::script("[bundle]\nexclude = ['_sitebuiltins.py']", "")
        .try_build()
        .fails_with("runtime imports is excluded");
}

#[test]
fn pruning_keeps_what_the_runtime_imports() {
    let code = "import sys\nprint(len(open(sys.path[0] + '/large', 'rb').read()))\n\
        for name in __import__('os').listdir('/__bundle__/.packager'):\n    \
            for line in open('/__bundle__/.packager/' + name) if name.endswith('.py') else ():\n        \
                if line.startswith(('import ', 'from ')): __import__(line.split()[1])";
    let project = Project::script("sources = ['.']\n[bundle]\nstdlib = 'used'", code);
    project.write("large", vec![0; 3_000_000]);
    assert_eq!(project.build_and_run().ok(), "3000000\n");
}

#[test]
fn a_glibc_limit_names_the_file_that_breaks_it() {
    let project = Project::script("sources = ['.']", "");
    project.write("../old.c", "int future(void) { return 0; }");
    project.write(
        "../new.c",
        "int future(void); int use(void) { return future(); }",
    );
    project.write("../versions", "GLIBC_2.99 { future; };");
    let script = "cc -shared -fPIC old.c -Wl,--version-script=versions -o libfuture.so && cc -shared -fPIC new.c -L. -lfuture -o source/new.so";
    run(bare("sh")
        .args(["-c", script])
        .current_dir(project.outside("")))
    .ok();
    let messages = project.try_build().stderr;
    assert!(
        messages.contains("glibc 2.99 or later, set by `app/new.so`"),
        "{messages}"
    );
    assert!(
        messages.contains("warning: `app/new.so` needs a library that is not bundled")
            && messages.contains("`libfuture.so`")
    );
    project.write(
        "app.toml",
        "[app]\nscript = 'main.py'\nsources = ['.']\n[bundle]\nglibc = '2.39'",
    );
    project.try_build().fails_with("`app/new.so` needs 2.99");

    project.write("../versions", "GLIBC_ABI_GNU2_TLS { future; };");
    run(bare("sh")
        .args(["-c", script])
        .current_dir(project.outside("")))
    .ok();
    project.try_build().fails_with("`app/new.so` needs 2.43");
}
