//! How files are ordered, compressed and flagged.

use pyembed_format::{Codec, Flags, Kind, PAGE_SIZE, units};

use super::fixture::Fixture;

#[test]
fn what_start_up_loads_comes_first_and_in_that_order() {
    let fixture = Fixture::new(&[
        ("app/main.py", "!z ?later !a"),
        ("app/z.py", "!native"),
        ("app/a.py", "!a"),
        ("app/later.py", "!later"),
        ("app/a.txt", "data"),
    ]);
    fixture.library("python/lib/libneeded.so", &[]);
    fixture.library("app/native.so", &["python/lib/libneeded.so"]);
    let built = fixture.build("");
    let offsets = [
        "app/__pycache__/main.tag.pyc",
        "app/__pycache__/z.tag.pyc",
        "app/native.so",
        "lib/libneeded.so",
        "app/__pycache__/a.tag.pyc",
        "app/__pycache__/later.tag.pyc",
        "app/a.txt",
    ]
    .map(|path| built.offset(path));
    assert!(offsets.is_sorted(), "{offsets:?}");
    assert_eq!(built.offset("app/native.so") % PAGE_SIZE, 0);
}

#[test]
fn what_is_used_in_place_is_compressed_only_on_request() {
    let fixture = Fixture::new(&[
        ("app/main.py", &["!os"; 100].join(" ")),
        ("app/tiny", &"a".repeat(64)),
        ("app/large", &"a".repeat(2 << 20)),
    ]);
    let mut noise = [0; 4096];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    fixture.disk.write("app/noise", noise);
    fixture.library("app/native.so", &[]);

    use Codec::{Raw, Zstd, ZstdChunks};
    let builds = ["none", "auto", "max"]
        .map(|setting| fixture.build(&format!("[bundle]\ncompression = '{setting}'")));
    for (path, codecs) in [
        ("app/main.py", [Raw, Zstd, Zstd]),
        ("app/__pycache__/main.tag.pyc", [Raw, Raw, Zstd]),
        ("app/native.so", [Raw, Raw, Zstd]),
        ("app/large", [Raw, ZstdChunks, ZstdChunks]),
        ("app/tiny", [Raw; 3]),
        ("app/noise", [Raw; 3]),
    ] {
        let kinds = builds.each_ref().map(|it| it.entry(path).unwrap().kind());
        assert_eq!(kinds, codecs.map(Kind::File), "{path}");
    }
}

#[test]
fn a_directory_is_extracted_if_all_in_it_is() {
    let fixture = Fixture::new(&[
        ("app/all/a.sh", ""),
        ("app/some/a.sh", ""),
        ("app/some/b.txt", ""),
        ("installed/SITE/tool/run.py", ""),
    ]);
    let built = fixture.build("[bundle]\nextract = ['*.sh', 'tool/run.py']");
    for (path, expected) in [
        ("app/all", true),
        ("app/some/a.sh", true),
        ("app/some", false),
        ("SITE/tool", true),
        ("SITE/tool/__pycache__", false),
    ] {
        let entry = built.entry(path).unwrap();
        assert_eq!(entry.has(Flags::EXTRACTED), expected, "{path}");
    }
    assert!(built.settings().extract);
    assert!(!fixture.build("").settings().extract);
}

#[test]
fn a_unit_is_what_one_owner_has_and_needs_those_with_its_libraries() {
    let fixture = Fixture::new(&[
        ("installed/SITE/shared/a/data", "a"),
        ("installed/SITE/shared/b/data", "b"),
        (
            "installed/SITE/a-1.dist-info/RECORD",
            "shared/a/data,,\nshared/a/use.so,,\n",
        ),
        (
            "installed/SITE/b-1.dist-info/RECORD",
            "shared/b/data,,\nshared/libs/libb.so,,\n",
        ),
    ]);
    fixture.library("installed/SITE/shared/libs/libb.so", &[]);
    fixture.library(
        "installed/SITE/shared/a/use.so",
        &["installed/SITE/shared/libs/libb.so"],
    );
    let built = fixture.build("");
    let owner = |ending| {
        let mut all = units::all(built.raw(units::PATH));
        all.find(|unit| unit.tops().any(|top| top.has_suffix(ending)))
            .unwrap()
    };
    let (a, b) = (owner("shared/a"), owner("shared/b"));
    assert_eq!(owner("shared/libs").number, b.number);
    assert_eq!(a.needs().collect::<Vec<_>>(), [b.number]);
    assert_eq!((b.needs().count(), owner("app").tops().count()), (0, 1));
    fixture
        .build("[bundle]\nfiles = 'memory'")
        .assert_lacks(&[units::PATH]);
}
