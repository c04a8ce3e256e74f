//! Carries a number in a path without changing where the path leads: `//` is a 0 and `/.` is a 1.

use crate::system::StackString;

pub fn encode(number: u32) -> StackString<66> {
    let mut text = StackString::of(&[]);
    for bit in (0..u32::BITS - number.leading_zeros()).rev() {
        text.push(if number >> bit & 1 == 1 { b"/." } else { b"//" });
    }
    text
}

pub fn decode(text: &[u8]) -> Option<u32> {
    text.chunks(2).try_fold(0u32, |number, pair| match pair {
        b"//" => number.checked_mul(2),
        b"/." => number.checked_mul(2).map(|number| number + 1),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_survive() {
        for number in [0, 1, 2, 600, u32::MAX] {
            assert_eq!(super::decode(super::encode(number).as_c_str().to_bytes()), Some(number));
        }
        assert_eq!(super::decode(b"/opt"), None);
    }
}
