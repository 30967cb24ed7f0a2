//! The traversal that repr, hash and compare share: where a walk has been, and its hooks.
#![forbid(unsafe_code)]

use crate::error::{Error, Result, TryPut, descend};
use crate::function::{Function, FunctionObj};
use crate::object::{Object, ObjectRef};
use crate::value::{Any, AnyView, Value};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::ops::Deref;

/// A value that a walk has reached.
#[derive(Clone, Copy)]
pub(super) struct Child<'a> {
    pub(super) value: &'a Value,
    /// Whether there may be another way to reach it. If not, no walk needs to remember it: it can
    /// neither be met twice nor be the place where a cycle closes.
    pub(super) is_shared: bool,
}

impl<'a> Child<'a> {
    /// A root, or a value from a hook. Its other holders are unknown, so it counts as shared.
    pub(super) fn given(value: &'a Value) -> Self {
        Self { value, is_shared: true }
    }

    /// An item of a container. `holders` counts the references that the parent and the walk have
    /// between them.
    #[inline]
    pub(super) fn held_by(holders: u32, value: &'a Value) -> Self {
        Self { value, is_shared: value.as_object().is_some_and(|it| !it.has_at_most(holders)) }
    }

    /// A value from a field's getter: the field holds one reference, and the walk another.
    #[inline]
    pub(super) fn of_field(value: &'a Value) -> Self {
        Self::held_by(2, value)
    }
}

impl Deref for Child<'_> {
    type Target = Value;

    #[inline]
    fn deref(&self) -> &Value {
        self.value
    }
}

/// What a walk knows about an object, or a pair of them, that it has met before.
#[derive(Clone, Copy)]
pub(super) enum Seen<T> {
    /// The walk is still inside it, so there is a cycle.
    Open,
    Done(T),
}

/// Results by the addresses of `N` objects, which it keeps alive so that no address is reused.
pub(super) struct Memo<T, const N: usize>(HashMap<[usize; N], ([ObjectRef; N], Seen<T>)>);

fn addresses<const N: usize>(objects: [&Object; N]) -> [usize; N] {
    objects.map(|object| object.handle().addr())
}

impl<T, const N: usize> Default for Memo<T, N> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T, const N: usize> Memo<T, N> {
    pub(super) fn forget(&mut self, objects: [&Object; N]) {
        self.0.remove(&addresses(objects));
    }

    pub(super) fn forget_done(&mut self) {
        self.0.retain(|_, (_, seen)| matches!(seen, Seen::Open));
    }
}

/// A depth-first walk over `N` values side by side.
pub(super) trait Walk<const N: usize>: Sized {
    /// The walk's result for an object.
    type Answer: Copy;

    fn memo(&mut self) -> &mut Memo<Self::Answer, N>;

    /// The answer for objects that were met before.
    fn revisit(&mut self, objects: [&Object; N], seen: Seen<Self::Answer>) -> Result<Self::Answer>;

    /// Goes a level down into `objects` with `first_time`, unless they were met before.
    #[inline]
    fn enter(
        &mut self,
        objects: [&Object; N],
        is_shared: bool,
        first_time: impl FnOnce(&mut Self) -> Result<Self::Answer>,
    ) -> Result<Self::Answer> {
        if !is_shared {
            return descend(|| first_time(self));
        }
        let key = addresses(objects);
        let memo = &mut self.memo().0;
        if let Some(&(_, seen)) = memo.get(&key) {
            return self.revisit(objects, seen);
        }
        memo.try_put(key, (objects.map(ToOwned::to_owned), Seen::Open))?;
        let answer = descend(|| first_time(self));
        if let Ok(answer) = answer
            && let Some((_, seen)) = self.memo().0.get_mut(&key)
        {
            *seen = Seen::Done(answer);
        } else {
            // A hook may catch the error and carry on.
            self.memo().forget(objects);
        }
        answer
    }

    /// Calls a type's hook with the objects, and with a function by which it continues this walk.
    fn call_hook(
        &mut self,
        hook: &Value,
        objects: [&Object; N],
        resume: fn(&mut Self, [Child<'_>; N]) -> Result<Any>,
    ) -> Result<Any> {
        let hook = hook.cast::<&FunctionObj>()?;
        let callback = move |walk: &mut Self, args: &[AnyView<'_>]| {
            let args: &[_; N] = args.try_into().map_err(|_| wrong_count(N, args.len()))?;
            // Owned, so that a later hook cannot change an Array that the walk is inside.
            let args = args.iter().map(|arg| arg.to_any()).collect::<Result<SmallVec<[_; 2]>>>()?;
            resume(walk, std::array::from_fn(|at| Child::given(&args[at])))
        };
        Function::lend(self, callback, |callback| {
            let args = objects.into_iter().chain([callback.as_object()]).map(AnyView::from);
            hook.call(&args.collect::<SmallVec<[_; 3]>>())
        })
    }
}

#[cold]
fn wrong_count(expected: usize, given: usize) -> Error {
    Error::wrong_type(format!(
        "Mismatched number of arguments when calling a hook's callback. \
         Expected {expected} but got {given} arguments"
    ))
}
