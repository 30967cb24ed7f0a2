//! Remembers how the instances of each class are converted. `_arguments.classify` decides.

use crate::hooks;
use crate::interpreter::{self, Result};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};
use tenon_sys::DLPackExchangeAPI;

#[pyclass(frozen, from_py_object, module = "tenon._native", rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Kind {
    /// The package's Python code turns it into one of the others.
    Other,
    Int,
    Float,
    Str,
    Bytes,
    Sequence,
    Dict,
    Callback,
    Value,
    Function,
    BindingObject,
    BindingContainer,
    Numpy,
    Torch,
    Exchange,
}

/// A class's address, with its kind and the index of its exchange table in the top two bytes, which
/// no address uses. One word is read and replaced with no lock. An entry owns a reference to its
/// class, so that no other class can get that address.
#[derive(Clone, Copy)]
pub struct CachedKind(usize);

const ADDRESS_BITS: u32 = 48;
const SLOTS: usize = 256;
/// How many slots after its own a class may be in.
const PROBES: usize = 4;

static CACHE: [AtomicUsize; SLOTS + PROBES] = [const { AtomicUsize::new(0) }; _];
/// Exchange tables, which live as long as the process. The first stays 0, for classes with none.
static TABLES: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; _];

impl CachedKind {
    fn class(self) -> usize {
        self.0 & ((1 << ADDRESS_BITS) - 1)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        // SAFETY: `learn` put a `Kind` in that byte.
        unsafe { std::mem::transmute::<u8, Kind>((self.0 >> ADDRESS_BITS) as u8) }
    }

    #[inline]
    pub fn table(self) -> Option<&'static DLPackExchangeAPI> {
        let table = TABLES[self.0 >> (ADDRESS_BITS + 8)].load(Ordering::Acquire);
        // SAFETY: it is 0, or the address that a class published as its table.
        unsafe { (table as *const DLPackExchangeAPI).as_ref() }
    }
}

#[inline]
fn slots_of(class: usize) -> &'static [AtomicUsize] {
    // Fibonacci hashing.
    &CACHE[class.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOTS.ilog2())..][..PROBES]
}

#[inline]
pub fn of(value: &Bound<'_, PyAny>) -> Result<CachedKind> {
    let class = value.get_type_ptr() as usize;
    let mut entries = slots_of(class).iter().map(|slot| CachedKind(slot.load(Ordering::Acquire)));
    entries.find(|entry| entry.class() == class).map_or_else(|| learn(value), Ok)
}

fn index_of(table: usize) -> Option<usize> {
    let claim = |slot: &AtomicUsize| {
        slot.compare_exchange(0, table, Ordering::AcqRel, Ordering::Acquire)
            .map_or_else(|present| present == table, |_| true)
    };
    if table == 0 { Some(0) } else { Some(1 + TABLES[1..].iter().position(claim)?) }
}

#[cold]
fn learn(value: &Bound<'_, PyAny>) -> Result<CachedKind> {
    let py = value.py();
    let class = value.get_type();
    let (kind, table) = hooks::classify(py, &class)?;
    let (kind, table) = index_of(table).map_or((Kind::Other, 0), |index| (kind, index));
    let tag = (table << 8 | kind as usize) << ADDRESS_BITS;
    let address = class.as_ptr() as usize;
    if address >> ADDRESS_BITS != 0 {
        return Ok(CachedKind(tag));
    }
    let slots = slots_of(address);
    // Relaxed: this only picks a slot, and the swap says what was in it.
    let slot = slots.iter().find(|slot| slot.load(Ordering::Relaxed) == 0).unwrap_or(&slots[0]);
    let evicted = CachedKind(slot.swap(tag | class.into_ptr() as usize, Ordering::AcqRel));
    // SAFETY: the entry was empty, or owned a reference to its class.
    if let Some(class) = unsafe { Bound::from_owned_ptr_or_opt(py, evicted.class() as *mut _) } {
        interpreter::discard(class);
    }
    Ok(CachedKind(tag))
}
