//! The functions that the recorder offers to the runtime.

use core::cell::Cell;
use core::ffi::{CStr, c_char};

use super::super::question::{Question, Topic};
use super::super::streams::Query;
use super::report::Plan;
use super::save;
use super::tracer::Tracer;
use super::zone::Zone;
use crate::control::{ALLOWANCES, Control, Input, Loan, Phase, Services};
use crate::cpu::suspending;
use crate::text::{Shown, Text};

pub fn control(zone: &Zone, plan: Plan) -> Control {
    Control {
        clocks: Default::default(),
        is_traced: 0.into(),
        phase: Cell::new(Phase::Starting),
        may_tidy: !plan.is_careful,
        allowed: Cell::new([0; ALLOWANCES]),
        runtime: Cell::new([0; 2]),
        trap: zone.trap() as *const c_char,
        services: Services {
            variable,
            first_argument,
            declare,
            enter,
            offer,
            stop,
            save: suspend_and_save,
        },
        callbacks: Cell::new(None),
        signal_mask: Cell::new(0),
    }
}

/// The tracer, for the main thread alone.
fn tracer() -> &'static mut Tracer {
    // SAFETY: the runtime calls a service only between system calls. Another thread ends the pass.
    let tracer = unsafe { Tracer::get() };
    if rustix::thread::gettid() != tracer.main_thread {
        tracer.stop(format_args!("reads a variable from another thread"));
    }
    tracer
}

unsafe extern "C" fn variable(name: Loan) -> *const c_char {
    let tracer = tracer();
    // SAFETY: the runtime lends it for this call.
    let name = unsafe { name.bytes() };
    tracer.input(Question::about(Topic::Variable, name, 0));
    let value = tracer.job.surroundings.process.variable(name);
    copy_into_zone(tracer, value)
}

unsafe extern "C" fn first_argument() -> *const c_char {
    let tracer = tracer();
    tracer.input(Question::of(Topic::FirstArgument, 0));
    let argument = tracer.job.surroundings.process.argument(1);
    copy_into_zone(tracer, argument)
}

/// The caller may keep the pointer, so the text has to be part of the image.
fn copy_into_zone(tracer: &mut Tracer, text: Option<&CStr>) -> *const c_char {
    let Some(text) = text.map(CStr::to_bytes_with_nul) else {
        return core::ptr::null();
    };
    let spare = tracer.zone.spare();
    // SAFETY: this memory is set aside for such values, which are never changed.
    let memory = unsafe { core::slice::from_raw_parts_mut(spare.start as *mut u8, spare.len()) };
    let (used, free) = memory.split_at_mut(tracer.values_length);
    if let Some(copy) = used
        .split_inclusive(|&byte| byte == 0)
        .find(|old| *old == text)
    {
        return copy.as_ptr().cast();
    }
    let Some(copy) = free.get_mut(..text.len()) else {
        tracer.stop(format_args!("reads too much from its surroundings"));
    };
    copy.copy_from_slice(text);
    tracer.values_length += text.len();
    copy.as_ptr().cast()
}

unsafe extern "C" fn declare(input: Input) {
    tracer().input(match input {
        Input::Program => Question::of(Topic::Program, 0),
        Input::Stream(stream) => Question::of(Topic::Stream, Query::Position.about(stream.into())),
    });
}

unsafe extern "C" fn enter(module: Loan) {
    let tracer = tracer();
    // SAFETY: the runtime lends it for this call.
    tracer.module = Text::of(format_args!("{}", Shown(unsafe { module.bytes() })));
}

unsafe extern "C" fn offer(modules: usize) -> bool {
    tracer().offer(modules as u32)
}

unsafe extern "C" fn stop(cause: Loan) -> ! {
    // SAFETY: the runtime lends it for this call.
    tracer().stop(format_args!("{}", Shown(unsafe { cause.bytes() })))
}

suspending!(suspend_and_save => save_suspended);

extern "C" fn save_suspended(stack_pointer: usize) -> ! {
    save::run(tracer(), stack_pointer)
}
