//! Carries a number in a path without changing where the path leads: `//` is a 0 and `/.` is a 1.

use crate::system::StackString;

pub fn encode(number: u32) -> StackString<66> {
    let mut text = StackString::of(&[]);
    for bit in (0..u32::BITS - number.leading_zeros()).rev() {
        text.push(if number >> bit & 1 == 1 { b"/." } else { b"//" });
    }
    text
}

/// The number at the start of an absolute path.
pub fn decode(mut path: &[u8]) -> Option<u32> {
    let mut number = 0u32;
    // A name such as `/.hidden` is no digit.
    while let [b'/', digit @ (b'/' | b'.'), rest @ ..] = path
        && rest.starts_with(b"/")
    {
        number = number.checked_mul(2)? + u32::from(*digit == b'.');
        path = rest;
    }
    Some(number)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_survive_in_front_of_any_path() {
        for number in [0, 1, 2, 600, u32::MAX] {
            for file in ["/opt/app", "/.hidden/app"] {
                let path = [super::encode(number).as_c_str().to_bytes(), file.as_bytes()].concat();
                assert_eq!(super::decode(&path), Some(number));
            }
        }
    }
}
