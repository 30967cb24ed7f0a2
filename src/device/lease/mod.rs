//! Blocks on loan to tensors, which go back to their device's cache when the last one is dropped.
#![forbid(unsafe_code)]

mod loan;
mod ordered;

pub(super) use loan::Loan;
pub(super) use ordered::{OrderedLease, OrderedLoan, moves};
