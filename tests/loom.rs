//! Tries every interleaving of the counts and of the lock-free name table, on loom's atomics.
#![allow(dead_code)]

#[path = "../src/object/counts.rs"]
mod counts;
#[path = "../src/sync/names.rs"]
mod names;

use counts::{Counts, Last};
use loom::cell::UnsafeCell;
use loom::sync::{self, Arc, atomic};
use loom::thread;
use names::NameTable;

// build.rs redirects system calls to these wrappers in every target, but links them only to the
// library.
#[link(name = "tenon_cancellation", kind = "static", modifiers = "+whole-archive")]
unsafe extern "C" {}

/// The real one also holds `fork` off, and there is no fork here.
struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    fn lock(&self) -> sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// Loom reports any access to the two cells that the counts have not ordered.
struct Object {
    counts: Counts,
    contents: UnsafeCell<Option<u32>>,
    times_freed: UnsafeCell<u32>,
}

impl Object {
    fn new() -> Arc<Self> {
        let contents = UnsafeCell::new(Some(7));
        let times_freed = UnsafeCell::new(0);
        Arc::new(Self { counts: Counts::new(), contents, times_freed })
    }

    fn use_and_release(&self) {
        // SAFETY: loom checks the access.
        assert_eq!(self.contents.with(|contents| unsafe { *contents }), Some(7));
        let Some(last) = self.counts.release() else { return };
        // SAFETY: loom checks the access.
        assert!(self.contents.with_mut(|contents| unsafe { (*contents).take() }).is_some());
        if last == Last::OfAll || self.counts.release_weak() {
            self.free();
        }
    }

    fn free(&self) {
        // SAFETY: loom checks the accesses.
        unsafe {
            assert_eq!(self.contents.with(|contents| *contents), None);
            self.times_freed.with_mut(|times| *times += 1);
        }
    }

    fn times_freed(&self) -> u32 {
        // SAFETY: loom checks the access.
        self.times_freed.with(|times| unsafe { *times })
    }
}

fn spawn<T: 'static>(shared: &Arc<T>, body: fn(&T)) -> thread::JoinHandle<()> {
    let shared = Arc::clone(shared);
    thread::spawn(move || body(&shared))
}

#[test]
fn the_last_of_three_owners_destroys_after_every_use() {
    loom::model(|| {
        let object = Object::new();
        let threads = [(); 2].map(|()| {
            object.counts.retain();
            spawn(&object, Object::use_and_release)
        });
        object.use_and_release();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(object.times_freed(), 1);
    });
}

#[test]
fn memory_outlasts_the_contents_while_a_weak_reference_races() {
    loom::model(|| {
        let object = Object::new();
        object.counts.retain();
        object.counts.retain_weak();
        let strong = spawn(&object, Object::use_and_release);
        let weak = spawn(&object, |object| {
            if object.counts.release_weak() {
                object.free();
            }
        });
        object.use_and_release();
        [strong, weak].into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(object.times_freed(), 1);
    });
}

#[test]
fn a_sole_owner_may_write_after_another_has_read() {
    loom::model(|| {
        let object = Object::new();
        object.counts.retain();
        let other = spawn(&object, Object::use_and_release);
        if object.counts.is_unique() {
            // SAFETY: loom checks the access.
            object.contents.with_mut(|contents| unsafe { *contents = Some(7) });
        }
        object.use_and_release();
        other.join().unwrap();
        assert_eq!(object.times_freed(), 1);
    });
}

type Table = NameTable<atomic::AtomicU32>;

fn table() -> Arc<Table> {
    let current = atomic::AtomicPtr::new(std::ptr::null_mut());
    Arc::new(NameTable { current, entries: Mutex(sync::Mutex::new(Vec::new())) })
}

fn count(table: &Table, name: &[u8]) {
    table.get_or_insert(name, || 0.into()).fetch_add(1, atomic::Ordering::Relaxed);
}

fn read(table: &Table, name: &[u8]) -> Option<u32> {
    Some(table.get(name)?.load(atomic::Ordering::Relaxed))
}

#[test]
fn a_reader_never_loses_a_name_while_the_table_grows() {
    loom::model(|| {
        let table = table();
        count(&table, b"old");
        let writer = spawn(&table, |table| {
            table.get_or_insert(b"new", || 5.into());
            table.get_or_insert(b"newer", || 6.into());
        });
        assert_eq!(read(&table, b"old"), Some(1));
        assert!(matches!(read(&table, b"new"), None | Some(5)));
        writer.join().unwrap();
        assert_eq!(read(&table, b"newer"), Some(6));
    });
}

#[test]
fn two_writers_of_one_name_share_its_entry() {
    loom::model(|| {
        let table = table();
        let other = spawn(&table, |table| [b"both", b"only"].iter().for_each(|n| count(table, *n)));
        count(&table, b"both");
        other.join().unwrap();
        assert_eq!((read(&table, b"both"), read(&table, b"only")), (Some(2), Some(1)));
        assert_eq!(table.entries().count(), 2);
    });
}
