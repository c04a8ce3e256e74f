use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::{Places, Policy, Slot};

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

struct Cache(tempfile::TempDir);

impl Cache {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn claim(&self, key: &str) -> Slot {
        let text = |name| CString::new(self.path(name).to_str().unwrap()).unwrap();
        fs::create_dir_all(self.path("temporary")).unwrap();
        let places = Places {
            cache: Some(&text("cache")),
            home: None,
            temporary: Some(&text("temporary")),
        };
        Slot::claim(places, key.as_bytes()).unwrap()
    }

    /// A slot that some process left this many seconds ago.
    fn abandon(&self, key: &str, megabytes: u64, idle: u64) -> PathBuf {
        let slot = self.path(&format!("cache/pyembed/slot-{key}"));
        fs::create_dir_all(slot.join("marks")).unwrap();
        fs::create_dir_all(slot.join("root/a/b")).unwrap();
        fs::write(slot.join("root/a/b/file"), "").unwrap();
        fs::write(slot.join("marks/part"), (megabytes << 20).to_le_bytes()).unwrap();
        let used = File::create(slot.join("used")).unwrap();
        let last_use = SystemTime::now() - Duration::from_secs(idle);
        used.set_modified(last_use).unwrap();
        slot
    }

    /// The keys that are left.
    fn evict(&self, own: &Slot) -> Vec<String> {
        own.enter().unwrap().evict_others(Policy::USUAL).unwrap();
        let mut keys = Vec::new();
        for entry in fs::read_dir(self.path("cache/pyembed")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert_ne!(name, "doomed");
            keys.extend(name.strip_prefix("slot-").map(str::to_owned));
        }
        keys.sort();
        keys
    }
}

#[test]
fn what_has_long_been_idle_goes_unless_something_uses_it() {
    let cache = Cache::new();
    let own = cache.claim("own");
    cache.claim("claimed");
    for key in ["claimed", "expired"] {
        cache.abandon(key, 1, 31 * DAY);
    }
    cache.abandon("recent", 1, 29 * DAY);
    fs::write(cache.abandon("linked", 1, 99 * DAY).join("linked"), "").unwrap();
    let mut orphan = Command::new("sleep")
        .arg("60")
        .current_dir(cache.abandon("orphan", 1, 31 * DAY))
        .spawn()
        .unwrap();
    fs::create_dir_all(cache.path("cache/pyembed/doomed/left/over")).unwrap();

    let left = cache.evict(&own);
    orphan.kill().unwrap();
    orphan.wait().unwrap();
    assert_eq!(left, ["claimed", "linked", "orphan", "own", "recent"]);
    assert_eq!(cache.evict(&own), ["claimed", "linked", "own", "recent"]);
}

#[test]
fn over_the_limit_the_least_recently_used_go_but_not_at_once() {
    let cache = Cache::new();
    let own = cache.claim("own");
    for (key, idle) in [("a", 2 * DAY), ("b", 4 * DAY), ("c", DAY), ("d", 3 * DAY)] {
        cache.abandon(key, 400, idle);
    }
    assert_eq!(cache.evict(&own), ["a", "c", "own"]);
    cache.abandon("huge", 5000, HOUR / 2);
    assert_eq!(cache.evict(&own), ["huge", "own"]);
}

#[test]
fn a_directory_that_others_can_change_is_passed_over() {
    for opened in ["cache", "cache/pyembed"] {
        let cache = Cache::new();
        let is_in = |name| {
            let path = PathBuf::from(cache.claim("key").path().to_str().unwrap());
            path.starts_with(cache.path(name))
        };
        assert!(is_in("cache/pyembed"));
        fs::set_permissions(cache.path(opened), Permissions::from_mode(0o777)).unwrap();
        assert!(is_in("temporary"));
    }
}

#[test]
fn a_slot_that_has_been_replaced_is_not_entered() {
    let cache = Cache::new();
    let slot = cache.claim("key");
    assert!(slot.enter().is_some());
    fs::remove_dir_all(cache.path("cache")).unwrap();
    cache.abandon("key", 1, 0);
    assert!(slot.enter().is_none());
}
