//! Lends state on the stack to a caller's hook, as a function that it may call back.

use super::{Function, FunctionObj, arguments};
use crate::abi::TVMFFIAny;
use crate::error::{Error, Result, guard};
use crate::object::thread_words;
use crate::value::{Any, AnyView};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

/// Writes its result where the caller wants it, which saves a copy that would stall.
type Callback<'a> = &'a mut dyn FnMut(&[AnyView<'_>], &mut MaybeUninit<Any>) -> Result<()>;

thread_words! {
    /// The addresses of the one lent function that may be called now, and of its `Callback`.
    fn open_loan() -> [Cell<usize>; 2]
}

/// Holds the loan that was open before, and opens it again when dropped.
struct Outer(&'static [Cell<usize>; 2], [usize; 2]);

impl Outer {
    #[inline]
    fn replace([function, callback]: [usize; 2]) -> Self {
        let open = open_loan();
        Self(open, [open[0].replace(function), open[1].replace(callback)])
    }
}

impl Drop for Outer {
    #[inline]
    fn drop(&mut self) {
        self.0.iter().zip(self.1).for_each(|(word, before)| word.set(before));
    }
}

impl Function {
    /// Gives `borrow` a function that runs `callback` on `state`. A caller may keep the function,
    /// but calling it after `borrow` has returned, while it is already running, or on another
    /// thread is an error. Walks do this for node after node, so it takes no lock.
    #[inline]
    pub(crate) fn lend<S, T>(
        state: &mut S,
        callback: impl Fn(&mut S, &[AnyView<'_>]) -> Result<Any>,
        borrow: impl FnOnce(&FunctionObj) -> T,
    ) -> T {
        let mut callback: Callback<'_> = &mut move |args, result| {
            result.write(callback(state, args)?);
            Ok(())
        };
        // SAFETY: `call_lent` is a packed function that needs no state.
        let function = unsafe { Self::with_state(call_lent, ()) };
        let _outer = Outer::replace([function.handle() as usize, &raw mut callback as usize]);
        borrow(&function)
    }
}

unsafe extern "C" fn call_lent(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    guard(|| {
        let taken = Outer::replace([0; 2]);
        let [open, callback] = taken.1;
        if open == 0 || open != function as usize {
            return Err(Error::runtime(
                "a hook's callback was called after the hook returned, \
                 while it was running, or on another thread",
            ));
        }
        if result.is_null() {
            return Err(Error::value("`result` is NULL"));
        }
        // SAFETY: the loan is open, so `lend` is running further up this thread's stack, and no
        // other call can reach its callback until `taken` is dropped. The calling convention
        // passes valid arguments, and a result that holds nothing.
        unsafe {
            let callback = &mut *(callback as *mut Callback<'_>);
            callback(arguments(args, count.into())?, &mut *result.cast())
        }
    })
}
