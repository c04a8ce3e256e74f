//! What is known about a program's images, and whether recording another is worth while.
//!
//! Processes read and write it without a lock. At worst that costs a check or a recording.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A terminal, a pipe and each of a bundle's commands need images of their own.
pub const MOST_IMAGES: usize = 8;
/// How many recordings may go unused before there is a pause.
const FREE_ATTEMPTS: u64 = 3;
const DAY: i64 = 24 * 60 * 60;
const LONGEST_PAUSE: i64 = 32 * DAY;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Ledger {
    /// The recordings that have been begun since a new image was last used.
    pub fruitless_attempts: u64,
    pub last_attempt: i64,
    pub entries: [Entry; MOST_IMAGES],
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Entry {
    /// The identity of the file when all of it was last known to be intact.
    pub seal: [u64; 9],
    /// When it was made or last used, to within an hour. Zero if there is no image.
    pub last_use: i64,
    /// Zero until it has been resumed.
    pub has_been_used: u64,
}

impl Ledger {
    pub fn may_record(&self, now: i64) -> bool {
        let Some(excess) = self.fruitless_attempts.checked_sub(FREE_ATTEMPTS) else {
            return true;
        };
        let pause = (DAY << excess.min(8)).min(LONGEST_PAUSE);
        // A clock that has been set back must not make the pause endless.
        !(0..pause).contains(&(now - self.last_attempt))
    }

    pub fn note_attempt(&mut self, now: i64) {
        self.fruitless_attempts = self.fruitless_attempts.saturating_add(1);
        self.last_attempt = now;
    }

    /// Returns whether that changes anything worth writing.
    pub fn note_use(&mut self, place: usize, now: i64) -> bool {
        let entry = &mut self.entries[place];
        if entry.has_been_used == 0 {
            self.fruitless_attempts = 0;
        } else if (now - entry.last_use).abs() < DAY / 24 {
            return false;
        }
        (entry.has_been_used, entry.last_use) = (1, now);
        true
    }

    /// The places, with that of the image that was used last in front.
    pub fn by_last_use(&self) -> [usize; MOST_IMAGES] {
        let mut places = core::array::from_fn(|place| place);
        for end in 1..MOST_IMAGES {
            // An insertion sort, because the library's would add a tenth to the launcher.
            for place in (0..end).rev() {
                if self.entries[places[place]].last_use < self.entries[places[place + 1]].last_use {
                    places.swap(place, place + 1);
                }
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn an_app_that_always_misses_records_ever_more_rarely() {
        let mut ledger = Ledger::new_zeroed();
        let mut days = Vec::new();
        for minute in 0..100 * 24 * 60 {
            if ledger.may_record(minute * 60) {
                ledger.note_attempt(minute * 60);
                days.push(minute / (24 * 60));
            }
        }
        assert_eq!(days, [0, 0, 0, 1, 3, 7, 15, 31, 63, 95]);
    }

    #[test]
    fn only_the_first_use_of_an_image_earns_more_recordings() {
        let mut ledger = Ledger::new_zeroed();
        ledger.note_attempt(0);
        assert!(ledger.note_use(2, 1));
        for _ in 0..FREE_ATTEMPTS {
            assert!(ledger.may_record(2));
            ledger.note_attempt(2);
        }
        assert!(ledger.note_use(2, DAY / 2));
        assert!(!ledger.may_record(DAY / 2));
        assert_eq!(ledger.by_last_use()[0], 2);
    }
}
