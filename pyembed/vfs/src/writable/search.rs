//! Follows a path through the bundle until it reaches something writable.

use pyembed_format::{Entry, Kind};

use super::area::{self, Area, Root};
use super::path::Writable;
use crate::paths::intact;
use crate::resolve::Links;

pub enum Reached<'a> {
    Writable(Writable<'a>),
    /// The path ends at nothing writable. An ordinary walk can go on from this entry, at this
    /// position of the path.
    ReadOnly(Entry<'static>, usize),
}

#[inline]
pub fn search<'a>(start: Entry<'static>, path: &'a [u8], links: Links) -> Reached<'a> {
    match area::current() {
        Some(area) => search_area(area, start, path, links),
        None => Reached::ReadOnly(start, 0),
    }
}

#[inline(never)]
fn search_area<'a>(
    area: &'static Area,
    mut entry: Entry<'static>,
    path: &'a [u8],
    links: Links,
) -> Reached<'a> {
    let mut position = 0;
    // The root that the rest of the path enters, and how deep in it `entry` lies.
    let mut inside: Option<(Root, usize)> = area.root_of(entry);
    loop {
        let rest = path.get(position..).unwrap_or_default();
        if let Some((root, depth)) = inside.take() {
            let Some(length) = length_inside(rest, depth) else {
                return Reached::Writable(Writable::new(area, root, entry, rest, links));
            };
            (entry, position) = (root.parent, position + length);
            continue;
        }
        let (name, length) = first_name(rest);
        if name.is_empty() || !entry.is_directory() {
            return Reached::ReadOnly(entry, position);
        }
        let next = match name {
            b"." => Some(entry),
            b".." => intact(entry.parent()),
            _ => intact(entry.child(name)),
        };
        match next {
            // A link is as writable as what it leads to.
            Some(link) if link.kind() == Kind::Link => {
                if length == rest.len() && links == Links::Keep {
                    return Reached::ReadOnly(entry, position);
                }
                (entry, position) = (intact(link.follow()), position + length);
                inside = area.root_of(entry);
            }
            shipped if !matches!(name, b"." | b"..") && area.matches(entry, name) => {
                let root = Root {
                    parent: entry,
                    name,
                    shipped,
                };
                inside = Some((root, 0));
            }
            Some(next) => (entry, position) = (next, position + length),
            None => return Reached::ReadOnly(entry, position),
        }
    }
}

/// The first name of a path, and the length up to its end.
fn first_name(path: &[u8]) -> (&[u8], usize) {
    let slashes = path.iter().take_while(|&&byte| byte == b'/').count();
    let mut names = path.split(|&byte| byte == b'/').skip(slashes);
    let name = names.next().unwrap_or_default();
    (name, slashes + name.len())
}

/// If `..` leads out of a root from this deep in it, the length of the path up to there.
fn length_inside(path: &[u8], mut depth: usize) -> Option<usize> {
    let mut position = 0;
    loop {
        let (name, length) = first_name(path.get(position..)?);
        position += length;
        match name {
            b"" => return None,
            b"." => {}
            b".." if depth <= 1 => return Some(position),
            b".." => depth -= 1,
            _ => depth += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::length_inside;

    #[test]
    fn a_path_leaves_a_root_at_the_dots_that_climb_above_it() {
        assert_eq!(length_inside(b"/logs/a/../b", 0), None);
        assert_eq!(length_inside(b"/logs/./a//../../main.py", 0), Some(16));
        assert_eq!(length_inside(b"../..", 3), None);
        assert_eq!(length_inside(b"../../x", 2), Some(5));
    }
}
