//! What `writable` becomes in the bundle.

use super::fixture::Fixture;
use crate::testing::assert_fails;

#[test]
fn patterns_start_from_each_base_and_end_at_a_directory_that_the_app_must_make() {
    let fixture = Fixture::new(&[("app/var/keep", ""), ("installed/SITE/tool/a.py", "")]);
    let spelled = |pattern: &str| {
        let built = fixture.build(&format!("[bundle]\nwritable = ['{pattern}']"));
        let patterns = built.settings().writable.iter().map(ToString::to_string);
        let text = patterns.collect::<Vec<_>>().join(" ");
        text.replace("lib/python3.13/site-packages", "SITE")
    };
    assert_eq!(spelled("*.db"), "app/**/*.db SITE/**/*.db");
    assert_eq!(spelled("var/run/*.pid"), "app/var/run SITE/var");
    assert_eq!(spelled("tool/*.cache"), "app/tool SITE/tool/*.cache");
    assert_eq!(spelled("./lib"), "app/lib SITE/lib");
    assert_eq!(spelled("/__bundle__/app/var/**"), "app/var/*");
    assert_eq!(spelled("."), "app/*");
}

#[test]
fn a_writable_database_is_shipped_without_journals_and_never_half_written() {
    let database = format!("SQLite format 3\0{}", "\x01".repeat(496));
    let fixture = Fixture::new(&[("app/a.db", &database), ("app/a.db-journal", "")]);
    let settings = "[bundle]\nwritable = ['a.db']";
    fixture.build(settings).assert_lacks(&["app/a.db-journal"]);

    let unfinished = b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7 and pages";
    fixture.disk.write("app/a.db-journal", unfinished);
    let built = fixture.try_build(&format!("script = 'main.py'\n{settings}"));
    assert_fails(built, "in the middle of a transaction: `a.db`");
}
