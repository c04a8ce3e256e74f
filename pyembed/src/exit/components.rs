//! Numbers the strongly connected components of a graph, by Gabow's path-based method. It does not
//! recurse.

use std::collections::{HashMap, TryReserveError};
use std::hash::{BuildHasherDefault, Hasher};

/// The address of an object.
pub type Node = usize;
pub type NodeMap<T> = HashMap<Node, T, BuildHasherDefault<AddressHasher>>;

/// Addresses need no defence against chosen keys, and a heap has many.
#[derive(Default)]
pub struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_usize(self.0 as usize ^ usize::from(byte));
        }
    }

    fn write_usize(&mut self, address: usize) {
        self.0 = (address as u64)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

enum State {
    /// Its component is not complete yet. This is its place among the open nodes.
    Open(usize),
    Numbered(usize),
}

enum Step {
    Enter(Node),
    /// All that the open node at this place refers to has been entered.
    Leave(usize),
}

/// The number of each root's component, which is higher than that of any other component that it
/// reaches. Beyond that, later roots get higher numbers. `successors` calls its second argument for
/// each edge.
pub fn number(
    roots: &[Node],
    mut successors: impl FnMut(Node, &mut dyn FnMut(Node)),
) -> Result<Vec<usize>, TryReserveError> {
    let mut states = NodeMap::default();
    let mut open = Vec::new();
    // The places among the open nodes at which a component may start.
    let mut starts: Vec<usize> = Vec::new();
    let mut steps: Vec<_> = roots.iter().rev().map(|&root| Step::Enter(root)).collect();
    let mut count = 0;
    while let Some(step) = steps.pop() {
        match step {
            Step::Enter(node) => match states.get(&node) {
                Some(State::Numbered(_)) => {}
                // A cycle: all the nodes from that one on belong together.
                Some(&State::Open(place)) => {
                    starts.truncate(starts.partition_point(|&start| start <= place))
                }
                None => {
                    states.try_reserve(1)?;
                    states.insert(node, State::Open(open.len()));
                    push(&mut starts, open.len())?;
                    push(&mut steps, Step::Leave(open.len()))?;
                    push(&mut open, node)?;
                    let mut pushed = Ok(());
                    successors(node, &mut |next| {
                        if pushed.is_ok() {
                            pushed = push(&mut steps, Step::Enter(next));
                        }
                    });
                    pushed?;
                }
            },
            Step::Leave(place) if starts.last() == Some(&place) => {
                starts.pop();
                for member in open.drain(place..) {
                    states.insert(member, State::Numbered(count));
                }
                count += 1;
            }
            Step::Leave(_) => {}
        }
    }
    let number_of = |root| match states[root] {
        State::Numbered(number) => number,
        State::Open(_) => unreachable!("every node that was entered has been left"),
    };
    Ok(roots.iter().map(number_of).collect())
}

/// A program may exit because it is out of memory.
fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), TryReserveError> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(roots: &[Node], edges: &[(Node, Node)]) -> Vec<usize> {
        let successors = |node, visit: &mut dyn FnMut(Node)| {
            for &(_, to) in edges.iter().filter(|edge| edge.0 == node) {
                visit(to);
            }
        };
        number(roots, successors).unwrap()
    }

    #[test]
    fn a_user_is_numbered_above_what_it_reaches_through_others() {
        let found = numbers(&[1, 3], &[(1, 2), (2, 3)]);
        assert!(found[0] > found[1]);
    }

    #[test]
    fn a_cycle_shares_a_number_that_is_above_what_hangs_from_it() {
        let found = numbers(&[1, 2, 3, 4], &[(1, 2), (2, 3), (3, 1), (3, 4), (2, 2)]);
        assert_eq!(found, [1, 1, 1, 0]);
    }

    #[test]
    fn unrelated_roots_keep_their_order() {
        assert_eq!(numbers(&[7, 5, 6], &[]), [0, 1, 2]);
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let successors = |node, visit: &mut dyn FnMut(Node)| {
            if node < 500_000 {
                visit(node + 1);
            }
        };
        assert_eq!(number(&[0, 500_000], successors).unwrap(), [500_000, 0]);
    }
}
