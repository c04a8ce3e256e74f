//! The list of what a recorded process read, and of what must be done again when it is resumed.

use zerocopy::{Immutable, IntoBytes, KnownLayout, TryFromBytes};

use super::question::{Question, Surroundings, Topic};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Input {
        question: Question<'a>,
        answer: &'a [u8],
        /// The last safe point before it was asked.
        point: u32,
    },
    /// Bytes for standard error.
    Warning(&'a [u8]),
}

/// The subject and the answer follow it. A warning has no subject.
#[derive(TryFromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
struct Head {
    is_warning: bool,
    topic: Topic,
    point: u32,
    number: usize,
    subject_length: u32,
    answer_length: u32,
}

/// The items in the bytes of a log, up to any that is malformed.
pub fn items(mut bytes: &[u8]) -> impl Iterator<Item = Item<'_>> {
    core::iter::from_fn(move || {
        let (head, rest) = Head::try_read_from_prefix(bytes).ok()?;
        let (subject, rest) = rest.split_at_checked(head.subject_length as usize)?;
        let (answer, rest) = rest.split_at_checked(head.answer_length as usize)?;
        bytes = rest;
        Some(match head.is_warning {
            true => Item::Warning(answer),
            false => Item::Input {
                question: Question::about(head.topic, subject, head.number),
                answer,
                point: head.point,
            },
        })
    })
}

/// The first input that is no longer as it was, and the last safe point before it.
pub fn first_change<'a>(log: &'a [u8], surroundings: &Surroundings) -> Option<(Question<'a>, u32)> {
    items(log).find_map(|item| match item {
        Item::Input {
            question,
            answer,
            point,
        } if !question.has_answer(surroundings, answer) => Some((question, point)),
        _ => None,
    })
}

/// The log has no more room.
#[derive(Debug)]
pub struct Full;

pub struct Log<'a> {
    memory: &'a mut [u8],
    length: usize,
}

impl<'a> Log<'a> {
    pub fn within(memory: &'a mut [u8]) -> Self {
        Self { memory, length: 0 }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.memory[..self.length]
    }

    /// Adds a question with its present answer, unless it has been asked before.
    pub fn ask(
        &mut self,
        question: Question,
        surroundings: &Surroundings,
        point: u32,
    ) -> Result<(), Full> {
        let is_same = |item| matches!(item, Item::Input { question: old, .. } if old == question);
        if items(self.bytes()).any(is_same) {
            return Ok(());
        }
        self.add(false, question, point, |sink| {
            question.answer(surroundings, sink)
        })
    }

    pub fn warn(&mut self, text: &[u8]) -> Result<(), Full> {
        let unused = Question::of(Topic::Stream, 0);
        self.add(true, unused, 0, |sink| sink(text))
    }

    fn add(
        &mut self,
        is_warning: bool,
        question: Question,
        point: u32,
        answer: impl FnOnce(&mut dyn FnMut(&[u8])),
    ) -> Result<(), Full> {
        let free = &mut self.memory[self.length..];
        let (place, body) = free.split_at_mut_checked(size_of::<Head>()).ok_or(Full)?;
        let mut end = 0;
        let mut append = |piece: &[u8]| {
            if let Some(room) = body.get_mut(end..end + piece.len()) {
                room.copy_from_slice(piece);
            }
            end += piece.len();
        };
        append(question.subject);
        answer(&mut append);
        if end > body.len() {
            return Err(Full);
        }
        let head = Head {
            is_warning,
            topic: question.topic,
            point,
            number: question.number,
            subject_length: question.subject.len() as u32,
            answer_length: (end - question.subject.len()) as u32,
        };
        place.copy_from_slice(head.as_bytes());
        self.length += size_of::<Head>() + end;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::streams::Streams;
    use super::*;
    use crate::process::Process;

    fn with_variable(entry: &'static core::ffi::CStr) -> Surroundings {
        let stack = Box::leak(Box::new([0, 0, entry.as_ptr() as usize, 0, 0, 0]));
        Surroundings {
            // SAFETY: this stack has no arguments, one variable and an empty vector.
            process: unsafe { Process::new(stack.as_mut_ptr()) },
            streams: Streams::Open,
            signals: None,
        }
    }

    #[test]
    fn an_unset_an_empty_and_a_longer_value_all_differ() {
        let all = [c"OTHER=1", c"NAME=", c"NAME=a", c"NAME=ab"];
        let question = Question::about(Topic::Variable, b"NAME", 0);
        for recorded in all {
            let mut memory = [0; 100];
            let mut log = Log::within(&mut memory);
            log.warn(b"text").unwrap();
            log.ask(question, &with_variable(recorded), 7).unwrap();
            for present in all {
                let change = first_change(log.bytes(), &with_variable(present));
                assert_eq!(change, (present != recorded).then_some((question, 7)));
            }
        }
    }

    #[test]
    fn what_does_not_fit_is_refused_whole() {
        let mut memory = [0; 40];
        let mut log = Log::within(&mut memory);
        log.warn(b"short").unwrap();
        log.warn(b"far too long for the rest").unwrap_err();
        assert!(items(log.bytes()).eq([Item::Warning(b"short")]));
    }
}
