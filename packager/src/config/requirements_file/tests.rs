use anyhow::Result;

use super::*;
use crate::config::file_url;
use crate::config::requirements::Requirements;
use crate::testing::{Tree, assert_fails};

const FILES: [(&str, &str); 11] = [
    ("app.toml", "app.requirements-file = 'requirements.txt'"),
    ("pyproject.toml", ""),
    ("common/pyproject.toml", "project.name = 'Com_mon'"),
    ("my lib/setup.py", ""),
    ("a#b@c/setup.py", ""),
    ("wheels/a_b-1-py3-none-any.whl", ""),
    ("c-1.tar.gz", ""),
    ("more/empty.txt", ""),
    ("more/common/setup.py", ""),
    ("more/own/setup.py", ""),
    ("more/wheels/.keep", ""),
];

fn load(tree: &Tree, text: impl AsRef<[u8]>) -> Result<Requirements> {
    tree.write("requirements.txt", text);
    Ok(tree.load("")?.requirements)
}

fn copies(tree: &Tree, requirements: &Requirements) -> Vec<String> {
    requirements
        .files
        .iter()
        .map(|file| file.text.trim().replace(&file_url(&tree.root), "ROOT"))
        .collect()
}

#[test]
fn requirements_mean_what_they_do_to_pip() {
    let tree = Tree::new(&FILES);
    for (written, expected) in [
        ("common", "common"),
        ("common[x] >= 1 ;", "common[x] >= 1"),
        ("common/", "ROOT/common"),
        ("-e common", "ROOT/common"),
        ("-ecommon[x,y]", "ROOT/common[x,y]"),
        ("--edit=.[x]", "ROOT[x]"),
        ("-e 'my lib'", "ROOT/my%20lib"),
        ("-e ./my lib", "ROOT/my%20lib"),
        ("-e a#b@c", "ROOT/a%23b%40c"),
        (
            "-e common ; os_name == 'nt' -C editable_mode=compat",
            "ROOT/common ; os_name == 'nt'",
        ),
        ("-e file:common#egg=common[x]", "common[x] @ ROOT/common"),
        ("-e 'common[x] @ file:common'", "common[x] @ ROOT/common"),
        ("file:.#subdirectory=common", "ROOT/common"),
        ("${PROJECT_ROOT}/common", "ROOT/common"),
        ("file:///${PROJECT_ROOT}/common", "ROOT/common"),
        (
            "-e git+https://h/r@v1#egg=r[x]&subdirectory=s",
            "r[x] @ git+https://h/r@v1#subdirectory=s",
        ),
        ("-e git+ssh://git@h/r#egg=r-1.0", "git+ssh://git@h/r"),
        (
            "https://h/a;b.zip; os_name == 'nt'",
            "https://h/a;b.zip ; os_name == 'nt'",
        ),
        (
            "b@https://h/b.zip;os_name=='nt'",
            "b @ https://h/b.zip ; os_name=='nt'",
        ),
        (
            "c-1.tar.gz;os_name=='nt'",
            "ROOT/c-1.tar.gz ; os_name=='nt'",
        ),
        (
            "absent-1.zip ; os_name=='nt'",
            "ROOT/absent-1.zip ; os_name=='nt'",
        ),
        (
            "wheels/a_b-1-py3-none-any.whl[x]",
            "a-b[x] @ ROOT/wheels/a_b-1-py3-none-any.whl",
        ),
        (
            "a==1 --hash sha256:AB \\\n\t--ha=sha512:cd # why",
            "a==1 --hash=sha256:ab --hash=sha512:cd",
        ),
        ("com\\\nmon\\", "common"),
        ("a \\\n# why \\\nb", "a\n\nb"),
        ("a # why\x0cb\u{2028}c", "a\nb\nc"),
        (
            "a==${CARGO_PKG_VERSION}",
            concat!("a==", env!("CARGO_PKG_VERSION")),
        ),
        (
            "a @ https://u:${CARGO_PKG_NAME}@h/a.zip",
            "a @ https://u:${CARGO_PKG_NAME}@h/a.zip",
        ),
        ("--requirem https://h/more.txt", "-r https://h/more.txt"),
    ] {
        assert_eq!(
            copies(&tree, &load(&tree, written).unwrap()),
            [expected],
            "{written}"
        );
    }
}

#[test]
fn what_pip_would_ignore_or_refuse_is_refused() {
    let tree = Tree::new(&FILES);
    tree.write("more/either.txt", "-e common");
    tree.write("more/loop.txt", "-r ../requirements.txt");
    for (written, expected) in [
        ("-e absent", "no such file or directory: `absent`"),
        ("-e wheels", "not a Python project"),
        ("-e ${NEVER_SET}/a", "set the variable `NEVER_SET`"),
        ("a==${NEVER_SET}", "`NEVER_SET` is not set"),
        ("-r more/either.txt", "`common` could be"),
        ("-r more/loop.txt", "includes itself"),
        (
            "-r more/empty.txt -c more/empty.txt",
            "pip ignores `-c` after `-r`",
        ),
        ("-e . -e common", "pip ignores `-e` after a requirement"),
        ("a --pre", "pip ignores `--pre` after a requirement"),
        ("-f wheels -f more", "pip ignores `-f` the second time"),
        ("--no-index a", "belongs to no option: `a`"),
        ("a==1\n--hash=sha256:00", "no requirement on its line"),
        ("a>=1 --hash=sha256:00", "must name one version"),
        ("a --hash=sha256:00", "must name one version"),
        ("a==1 --hash=md5:00", "not a hash"),
        ("a # why \\\nb", "pip takes the next line"),
        ("--no", "is ambiguous"),
        ("--find-link", "needs a value"),
        ("--pre=1", "takes no value"),
        ("--index_url x", "did you mean `--index-url`?"),
        ("--no-deps", "unknown option `--no-deps`"),
        ("-f 'wheels", "quote is not closed"),
        ("'my lib'/ -C a=b", "no such file"),
        ("./my lib -C a=b", "needs the project's name"),
        (
            "a==1 ; os_name=='nt' -C k=v\na==2 ; os_name!='nt'",
            "differ in their `--config-settings`",
        ),
        ("a\0\n\0", "not UTF-8 text"),
    ] {
        assert_fails(load(&tree, written), expected);
    }
}

#[test]
fn what_pip_may_read_otherwise_gets_a_warning() {
    let tree = Tree::new(&FILES);
    let warnings = load(
        &tree,
        "-f=wheels\n-e . ; os_name == 'nt'\na ; platform_release > '2'\nb ; os_name == 'nt'",
    )
    .unwrap()
    .warnings;
    let [equals, editable, marker] = &warnings[..] else {
        panic!("{warnings:?}")
    };
    assert!(
        equals.contains("`-f=`")
            && editable.contains("after `-e`")
            && marker.contains("platform_release")
    );
}

#[test]
fn options_add_up_as_in_pip() {
    let tree = Tree::new(&FILES);
    let text = "--extra-index-url https://dropped\n-ihttps://first\n\
        --extra=https://kept --pypi-url https://${CARGO_PKG_NAME} --trusted-host h:1 \
        --pre --only-final A.b\n\
        --find-links wheels --no-ind --prefer --require-h --use-feature=fast-deps\n\
        --no-binary x --only-binary=:all:,y\nz --no-binary Y,z\n\
        -e common -Ck=v --config 'k=a b;c'\n";
    let settings = load(&tree, text).unwrap().file_settings;
    assert_eq!(settings.index.unwrap(), "https://packager");
    assert_eq!(
        [settings.extra_indexes, settings.trusted_hosts],
        [["https://kept"], ["h:1"]]
    );
    assert_eq!(settings.find_links, [file_url(&tree.path("wheels"))]);
    assert!(settings.no_index && settings.prefer_wheels && settings.require_hashes);
    assert_eq!(
        format!("{:?}", settings.wheels),
        r#"Choices { yes: {":all:"}, no: {"y", "z"} }"#
    );
    assert_eq!(
        format!("{:?}", settings.prereleases),
        r#"Choices { yes: {":all:"}, no: {"a-b"} }"#
    );
    assert_eq!(settings.config_settings["com-mon"], ["k=v", "k=a b;c"]);
}

#[test]
fn included_files_have_their_own_directory_and_role() {
    let tree = Tree::new(&FILES);
    tree.write("more/limits.txt", "a<2\n-r base.txt\n-f wheels");
    tree.write(
        "more/base.txt",
        "-e .\n./own\n-r empty.txt\n-r file:empty.txt",
    );
    let requirements = load(&tree, "a\n-cmore/limits.txt").unwrap();
    assert_eq!(
        copies(&tree, &requirements),
        ["a", "a<2", "ROOT\nROOT/more/own", ""]
    );
    let roles: Vec<_> = requirements.files.iter().map(|file| file.role).collect();
    assert_eq!(
        roles,
        [
            Role::Requirements,
            Role::Constraints,
            Role::Requirements,
            Role::Requirements
        ]
    );
    assert_eq!(
        requirements.file_settings.local_sources,
        [tree.path("more/wheels")]
    );
    let names = [
        "requirements.txt",
        "more/limits.txt",
        "more/base.txt",
        "more/empty.txt",
    ];
    assert_eq!(requirements.files_read, names.map(|name| tree.path(name)));
}

#[test]
fn a_file_may_be_utf16_and_its_comments_anything() {
    let tree = Tree::new(&FILES);
    let utf16: Vec<_> = "\u{feff}a\r\nb\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [&utf16[..], b"a # caf\xe9\rb"] {
        assert_eq!(copies(&tree, &load(&tree, bytes).unwrap()), ["a\nb"]);
    }
    assert_fails(load(&tree, b"a ; os_name == 'caf\xe9'"), "not valid UTF-8");
}
