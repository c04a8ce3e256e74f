//! `lazy-imports`, which is PEP 810 on 3.15 and our own mechanism before it.

use std::path::PathBuf;

use crate::harness::{PYTHON, Project, bare, interpreter_of, listed_in, run};

/// Each of these says when it runs.
const MODULES: [(&str, &str); 9] = [
    ("one.py", "print('one')\nVALUE = 1\nclass Base: pass"),
    ("package/__init__.py", ""),
    ("package/inner.py", "print('inner')\nVALUE = 2"),
    (
        "package/sibling.py",
        "from . import inner\nprint('sibling')\ndef value(): return inner.VALUE",
    ),
    (
        "slow.py",
        "import time\ntime.sleep(0.1)\nprint('slow')\nVALUE = 3",
    ),
    ("broken.py", "raise KeyError('broken')"),
    ("optional.py", "import needs_absent"),
    ("needs_absent.py", "import absent"),
    ("registers.py", "print('registers')"),
];

/// A module, and what importing it prints.
const CASES: [(&str, &str); 13] = [
    ("import one\nprint('start')", "start\n"),
    (
        "import one\nprint('start')\nprint(type(one).__name__, one.VALUE)",
        "start\none\nmodule 1\n",
    ),
    (
        "from one import VALUE as V\nprint('start')\ndef f(): return V\nprint(f() + 1)",
        "start\none\n2\n",
    ),
    (
        "from one import Base\nprint('start')\nclass C(Base): pass\nprint(C.__base__.__name__)",
        "start\none\nBase\n",
    ),
    (
        "import package.inner\nprint('start')\nprint(package.inner.VALUE)",
        "start\ninner\n2\n",
    ),
    (
        "from package.sibling import value\nprint('start')\nprint(value())",
        "start\nsibling\ninner\n2\n",
    ),
    ("from one import *\nprint('start', VALUE)", "one\nstart 1\n"),
    (
        "import one\nprint('start', globals()['one'].VALUE)",
        "one\nstart 1\n",
    ),
    ("import registers\nprint('start')", "registers\nstart\n"),
    (
        "try: import optional\nexcept ImportError as error: print(error.name)",
        "absent\n",
    ),
    (
        "import broken\nprint('start')\ntry: broken.x\nexcept KeyError as error: print(error)",
        "start\n'broken'\n",
    ),
    ("import package\npackage = 5\nprint(package + 1)", "6\n"),
    (
        "import slow\nfrom concurrent.futures import ThreadPoolExecutor\n\
         print(list(ThreadPoolExecutor(4).map(lambda _: slow.VALUE, range(4))))",
        "slow\n[3, 3, 3, 3]\n",
    ),
];
const MISSING: [&str; 3] = [
    "import absent",
    "from absent import name",
    "import package.absent",
];

pub fn check(python: PathBuf) {
    let settings = "sources = ['.']\n[startup]\nlazy-imports = true\neager-imports = ['registers']";
    let mut project = Project::script(settings, "import sys\n__import__(sys.argv[1])");
    project.python = python;
    MODULES
        .iter()
        .for_each(|(name, text)| _ = project.write(name, text));
    for (number, (code, _)) in CASES.iter().enumerate() {
        project.write(format!("case_{number}.py"), code);
    }
    for (number, statement) in MISSING.iter().enumerate() {
        project.write(
            format!("missing_{number}.py"),
            format!("{statement}\nprint('went on')"),
        );
    }
    let bundle = project.build();
    for (number, (code, expected)) in CASES.iter().enumerate() {
        let printed = run(bare(&bundle).arg(format!("case_{number}"))).ok();
        assert_eq!(
            printed,
            *expected,
            "on {}:\n{code}",
            project.python.display()
        );
    }
    for (number, statement) in MISSING.iter().enumerate() {
        let finished = run(bare(&bundle).arg(format!("missing_{number}")));
        finished.fails_with("ModuleNotFoundError");
        finished.fails_with(&format!("line 1, in <module>\n    {statement}"));
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn modules_run_on_first_use_and_missing_ones_fail_at_once() {
    check(PYTHON.clone());
}

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn every_interpreter_imports_lazily() {
    listed_in("PACKAGER_TEST_PYTHONS")
        .iter()
        .map(interpreter_of)
        .for_each(check);
}
