//! Walks that follow a value's structure: equality, hashing, visiting and mutation.
//!
//! All of them agree on what a node's children are (`node`, and `container::Items`) and on when to
//! give up (`descent`). Equality and hashing run wholly inside Tenon. Visiting and mutation pass
//! control back and forth with callers' code, through the objects in `walker`.

mod cache;
mod callbacks;
mod container_hooks;
mod context;
mod descent;
mod dispatch;
mod equal;
mod find;
mod hash;
mod key;
mod mutate;
mod node;
mod visit;
mod walker;

pub(crate) use callbacks::{Callbacks, Timing};
pub(crate) use container_hooks::register_hooks;
pub(crate) use context::ContextBody;
pub(crate) use equal::{equal, first_mismatch};
pub(crate) use find::find_paths;
pub(crate) use hash::hash;
pub(crate) use key::{KeyBody, KeyObj};
pub(crate) use mutate::{MutatorObj, MutatorTable, mutate};
pub(crate) use visit::{Interrupt, InterruptBody, VisitorObj, VisitorTable, visit};
pub(crate) use walker::Walker;

/// What equality and hashing can be asked to overlook.
#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// Treats every variable as defined where it first appears.
    pub(crate) map_free_vars: bool,
    pub(crate) skip_tensor_content: bool,
}
