//! Threads race to first use, a kernel that links the runtime is loaded, and each runtime that is
//! mapped is then printed.

use std::collections::BTreeMap;
use std::sync::Barrier;

fn main() {
    let start = Barrier::new(8);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                start.wait();
                // SAFETY: it is the manual's kernel, and is not called.
                unsafe { tenon::Module::load("./scale.so") }.unwrap();
            });
        }
    });
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let lines = maps.lines().filter(|line| line.contains("libtvm_ffi"));
    let by_inode: BTreeMap<_, _> =
        lines.map(|line| (line.split(' ').nth(4), &line[line.find('/').unwrap()..])).collect();
    by_inode.values().for_each(|file| println!("{file}"));
}
