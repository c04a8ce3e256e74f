//! What `bench` compares and reports. No test depends on a speed.

use crate::sandbox::{Sandbox, json};

fn app(start: &str, source: &str) -> Sandbox {
    let configuration = format!("app = {{ {start}, sources = ['src'] }}\nbundle.stdlib = 'used'");
    Sandbox::new(&[
        ("app.toml", &configuration),
        ("src/tool.py", source),
        ("src/a<b>&.py", ""),
    ])
}

#[test]
fn figures_and_imports_are_reported_for_both_sides() {
    let source =
        "import sys\ndef main():\n  __import__(sys.argv[1])\n  print(len(b'x' * 50_000_000))\n";
    let sandbox = app("entry = 'tool:main'", source);
    let results = json(&sandbox.run_with_python("bench --runs 2 --json --imports -- a<b>&"));
    assert_eq!(
        (
            results["runs"].as_u64(),
            results["outputs_compared"].as_bool()
        ),
        (Some(2), Some(true))
    );
    for side in ["stock", "bundle"] {
        let memory = results["peak_memory_bytes"][side]["median"]
            .as_f64()
            .unwrap();
        assert!((50e6..100e6).contains(&memory), "{memory}");
        assert!(
            results["imports"][side]["modules"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["name"] == "tool")
        );
    }
    assert!(
        sandbox.root.join("src/__pycache__").is_dir(),
        "the baseline ran without bytecode"
    );
    let graph = sandbox.read("imports.svg");
    assert_eq!(
        (
            graph.matches("<title>a&lt;b&gt;&amp;: ").count(),
            graph.contains("<b>")
        ),
        (2, false)
    );
}

#[test]
fn the_baseline_has_bytecode_even_where_none_can_be_written() {
    let sandbox = app("module = 'tool'", "print('same')");
    std::fs::write(sandbox.root.join("src/__pycache__"), "").unwrap();
    let output = sandbox.run_with_python("bench --runs 1 --cold");
    assert!(
        output.starts_with("exit 0\ntool on CPython 3.") && output.contains(" 1 cold runs\n"),
        "{output}"
    );
    assert!(
        output.contains("note: Python cannot cache bytecode beside `[ROOT]/src/tool.py`"),
        "{output}"
    );
}

#[test]
fn an_app_that_behaves_differently_is_not_measured() {
    let source = "import sys\nbundled = __file__.startswith('/__bundle__')\n\
        sys.exit(bundled) if sys.argv[1:] else print('first', bundled, sep='\\n')";
    let sandbox = app("script = 'src/tool.py'", source);
    let output = sandbox.run_with_python("bench");
    let expected = concat!(
        "error: the bundle and stock Python print different things\n",
        "  stock:  False\\n\n",
        "  bundle: True\\n\n",
    );
    assert!(
        output.starts_with("exit 1") && output.contains(expected),
        "{output}"
    );
    let output = sandbox.run_with_python("bench -- exit");
    assert!(
        output.contains("ended with exit status: 0, but the bundle with exit status: 1"),
        "{output}"
    );
}
