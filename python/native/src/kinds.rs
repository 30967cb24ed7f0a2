//! Caches how the instances of each class are converted. `_arguments.classify` decides.

use crate::interpreter::{self, Result};
use crate::{binding, hooks};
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
    /// A list or a tuple.
    Sequence,
    Dict,
    /// Any other callable.
    Callback,
    Device,
    Value,
    Function,
    /// Derives from the binding's base class for objects.
    BindingObject,
    /// Derives from its base class for containers too, which older bindings lack.
    BindingContainer,
    /// A `numpy.ndarray` of NumPy 1 or 2.
    Numpy,
    /// A `torch.Tensor`.
    Torch,
    /// Any other array whose class has a DLPack exchange table.
    Exchange,
}

/// A Python object with the kind of its class. Only `of` makes one, so the readers of an object's
/// fields can trust it.
#[derive(Clone, Copy)]
pub struct Classified<'a, 'py> {
    value: &'a Bound<'py, PyAny>,
    entry: CacheEntry,
}

impl<'a, 'py> Classified<'a, 'py> {
    #[inline]
    pub fn value(self) -> &'a Bound<'py, PyAny> {
        self.value
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.entry.kind()
    }

    /// The exchange table of an array's class, or of the framework whose tensors a container gives.
    #[inline]
    pub fn exchange_table(self) -> Option<&'static DLPackExchangeAPI> {
        if self.kind() == Kind::BindingContainer {
            return binding::exchange_table_of(self);
        }
        let address = TABLES[self.entry.table_index()].load(Ordering::Acquire);
        // SAFETY: the address is 0, or one that a class published as its table.
        unsafe { (address as *const DLPackExchangeAPI).as_ref() }
    }
}

/// A class's address, with its kind and the index of its exchange table in the top two bytes, which
/// no address uses. One word is read and replaced with no lock. An entry in the cache owns a
/// reference to its class, so that no other class can get that address.
#[derive(Clone, Copy)]
struct CacheEntry(usize);

const ADDRESS_BITS: u32 = 48;
const SLOTS: usize = 256;
/// How many slots, from the one that its hash gives, a class may be in.
const PROBES: usize = 4;

static CACHE: [AtomicUsize; SLOTS + PROBES] = [const { AtomicUsize::new(0) }; _];
/// Exchange tables, which live as long as the process. The first stays 0, for classes with none.
static TABLES: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; _];

impl CacheEntry {
    /// An entry with no class.
    fn new(kind: Kind, table_index: usize) -> Self {
        Self((table_index << 8 | kind as usize) << ADDRESS_BITS)
    }

    #[inline]
    fn class(self) -> usize {
        self.0 & ((1 << ADDRESS_BITS) - 1)
    }

    #[inline]
    fn kind(self) -> Kind {
        // SAFETY: `new` put a `Kind` in that byte.
        unsafe { std::mem::transmute::<u8, Kind>((self.0 >> ADDRESS_BITS) as u8) }
    }

    #[inline]
    fn table_index(self) -> usize {
        self.0 >> (ADDRESS_BITS + 8)
    }
}

#[inline]
fn slots_of(class: usize) -> &'static [AtomicUsize] {
    // Fibonacci hashing.
    let first = class.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOTS.ilog2());
    &CACHE[first..first + PROBES]
}

#[inline]
pub fn of<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Result<Classified<'a, 'py>> {
    let class = value.get_type_ptr() as usize;
    for slot in slots_of(class) {
        let entry = CacheEntry(slot.load(Ordering::Acquire));
        if entry.class() == class {
            return Ok(Classified { value, entry });
        }
    }
    Ok(Classified { value, entry: classify(value)? })
}

/// The index of an exchange table in `TABLES`, to which it is added. `None` if that is full.
fn intern_table(address: usize) -> Option<usize> {
    if address == 0 {
        return Some(0);
    }
    for (index, slot) in TABLES.iter().enumerate().skip(1) {
        match slot.compare_exchange(0, address, Ordering::AcqRel, Ordering::Acquire) {
            Err(other) if other != address => continue,
            _ => return Some(index),
        }
    }
    None
}

#[cold]
fn classify(value: &Bound<'_, PyAny>) -> Result<CacheEntry> {
    let class = value.get_type().into_any();
    let (kind, table) = hooks::classify(value.py(), &class)?;
    let entry = match intern_table(table) {
        Some(table_index) => CacheEntry::new(kind, table_index),
        None => CacheEntry::new(Kind::Other, 0),
    };
    cache(class, entry);
    Ok(entry)
}

/// Takes a free slot, or else evicts another class.
fn cache(class: Bound<'_, PyAny>, entry: CacheEntry) {
    let py = class.py();
    let address = class.as_ptr() as usize;
    if address >> ADDRESS_BITS != 0 {
        return;
    }
    let slots = slots_of(address);
    // Relaxed: this only picks a slot, and the swap says what was in it.
    let slot = slots.iter().find(|slot| slot.load(Ordering::Relaxed) == 0).unwrap_or(&slots[0]);
    let evicted = CacheEntry(slot.swap(entry.0 | class.into_ptr() as usize, Ordering::AcqRel));
    // SAFETY: the evicted entry was empty, or owned a reference to its class.
    let evicted = unsafe { Bound::from_owned_ptr_or_opt(py, evicted.class() as *mut _) };
    if let Some(class) = evicted {
        interpreter::discard(class);
    }
}
