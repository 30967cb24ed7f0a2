//! Decides when a device's idle memory is reused, waited for or freed.
//!
//! Dropping a tensor only hands its block to the cache, since a deleter may run anywhere, even in a
//! capture that Tenon cannot see. The driver is called later, by an allocation or a wait.

mod free;

mod settle;

mod obtain;
