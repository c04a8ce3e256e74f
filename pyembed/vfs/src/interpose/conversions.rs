//! `iconv_open`, whose modules a carried glibc cannot find by itself.

use super::calls::CPath;
use crate::loader::carried;

interpose! {
    fn iconv_open(to: CPath, from: CPath) -> isize, next {
        for character_set in [to.get(), from.get()].into_iter().flatten() {
            carried::load_conversion(character_set);
        }
        next(to, from)
    }
}
