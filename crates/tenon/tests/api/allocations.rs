use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use tenon::{Bytes, Device, Function, Stream, Tensor, TensorMut, TensorView};

struct Counting;

thread_local!(static COUNT: Cell<usize> = const { Cell::new(0) });

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: `System` has the same contract as this method.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_typed_call_allocates_nothing() {
    let body = |a: TensorView, b: TensorView, text: &str, bytes: Bytes<&[u8]>, n: usize| {
        a.len() + b.len() + text.len() + bytes.0.len() + n
    };
    let function = Function::new(body).unwrap();
    let stream = Stream::new(Device::CPU).unwrap();
    let tensor = Tensor::from_vec(vec![0u8; 2], &[2]).unwrap();
    let mut data = [0f32; 6];
    let mut round = || {
        let matrix = TensorMut::new(&mut data, &[2, 3]).unwrap();
        let args = (matrix, &tensor, "more than seven", Bytes(b"more than seven"), 1);
        assert_eq!(function.call::<usize>(args).unwrap(), 39);
        let args = (&tensor, &tensor, "", Bytes([]), 1);
        assert_eq!(stream.call::<usize>(&function, args).unwrap(), 5);
    };
    round();
    let before = COUNT.get();
    round();
    assert_eq!(COUNT.get(), before);
}
