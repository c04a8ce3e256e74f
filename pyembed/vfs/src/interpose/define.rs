//! Macros that define a libc function under each of its names.

/// Defines functions that hide libc's, and may call them.
///
/// In `fn open | open64 (path: CPath) -> c_int, next { ... }`, the body is used for both names, and
/// `next` is libc's function of the same name.
macro_rules! interpose {
    ($(fn $($name:ident)|+ ($($signature:tt)*) -> $result:ty, $next:ident $body:block)*) => {
        $(interpose!(@each [$($name)+] ($($signature)*) -> $result, $next $body);)*
    };
    (@each [$($name:ident)+] $signature:tt -> $result:ty, $next:ident $body:block) => {
        $(interpose!(@one $name $signature -> $result, $next $body);)+
    };
    (@one $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty,
        $next:ident $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $result {
            type Function = extern "C" fn($($type),*) -> $result;
            let $next = |$($argument: $type),*| -> $result {
                let address = hidden!($name);
                if address == 0 {
                    return $crate::interpose::calls::fail($crate::system::Errno(libc::ENOSYS));
                }
                // SAFETY: libc's function of this name has this signature.
                let function = unsafe { std::mem::transmute::<usize, Function>(address) };
                function($($argument),*)
            };
            $body
        }
    };
}

/// The same for functions that never call libc's.
macro_rules! replace {
    ($(fn $($name:ident)|+ ($($signature:tt)*) -> $result:ty $body:block)*) => {
        $(replace!(@each [$($name)+] ($($signature)*) -> $result $body);)*
    };
    (@each [$($name:ident)+] $signature:tt -> $result:ty $body:block) => {
        $(replace!(@one $name $signature -> $result $body);)+
    };
    (@one $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $result $body
    };
}
