//! Safe code cannot race, however it shares tensors, streams and graphs.

use crate::assert_fails;
use std::thread;
use tenon::{DataType, Device, Dict, Function, Result, Stream, Tensor, TensorView};

const COUNT: usize = 1 << 18;
const ROUNDS: u8 = 60;

/// `write` sets every byte of `x` to one value, while this thread reads it through another view.
fn assert_never_torn(x: &Tensor, write: impl Fn(u8) -> Result<()> + Sync) -> Result<()> {
    let words = x.reinterpret(&[COUNT / 8], DataType::of::<u64>())?;
    thread::scope(|scope| {
        let writer = scope.spawn(|| (0..ROUNDS).try_for_each(&write));
        while !writer.is_finished() {
            let seen = words.to_vec::<u64>()?;
            assert!(seen[1..] == seen[..seen.len() - 1], "a write was seen half done");
        }
        writer.join().unwrap()
    })
}

#[test]
fn a_reader_never_sees_half_a_write() -> Result<()> {
    let stream = Stream::new(Device::CPU)?;
    let x = Tensor::zeros(&[COUNT], DataType::of::<u8>(), Device::CPU)?;
    assert_never_torn(&x, |value| x.copy_from_slice(&vec![value; COUNT]))?;
    assert_never_torn(&x, |value| stream.fill(&x, value))?;
    let graphs = [1u8, 2].map(|value| stream.capture(|| stream.fill(&x, value)).unwrap());
    assert_never_torn(&x, |value| graphs[usize::from(value % 2)].launch(&stream))
}

#[test]
fn the_host_waits_for_work_that_is_queued_on_its_memory() -> Result<()> {
    let stream = Stream::new(Device::preferred()?)?;
    // SAFETY: it is written before it is read.
    let pinned = unsafe { Tensor::empty_pinned(&[4], DataType::of::<u8>(), stream.device()) }?;
    for host in [Tensor::from_vec(vec![0u8; 4], &[4])?, pinned] {
        host.copy_from_slice(&[1u8; 4])?;
        let uploaded = stream.upload(&host)?;
        host.copy_from_slice(&[2u8; 4])?;
        stream.copy(&uploaded, &host)?;
        let view = host.slice(0, 1..)?;
        assert_eq!(thread::spawn(move || view.to_vec::<u8>()).join().unwrap()?, [1; 3]);

        // The write of one stream does not hide that of another.
        let other = Stream::new(stream.device())?;
        host.copy_from_slice(&[3u8; 4])?;
        stream.copy(&uploaded.slice(0, ..2)?, &host.slice(0, ..2)?)?;
        other.copy(&uploaded.slice(0, 2..)?, &host.slice(0, 2..)?)?;
        assert_eq!(host.to_vec::<u8>()?, [1; 4]);
    }
    Ok(())
}

#[test]
fn a_declared_output_neither_writes_a_shared_slice_nor_exposes_scratch() -> Result<()> {
    static CONSTANT: [u8; 2] = [1, 2];
    let stream = Stream::new(Device::preferred()?)?;
    let function = Function::new(|_: TensorView| ())?.declare("out x: uint8[2]")?;
    assert_fails(stream.call_staged::<()>(&function, (&CONSTANT,)), "ValueError", "be written");
    let mut kept = [3u8, 4];
    stream.call_staged::<()>(&function, (&mut kept,))?;
    assert_eq!(kept, [3, 4]);
    Ok(())
}

#[test]
fn a_closure_may_hand_its_tensor_to_another_thread_and_wait() -> Result<()> {
    let stream = Stream::new(Device::CPU)?;
    let x = Tensor::from_vec(vec![0u8], &[1])?;
    let increment = Function::new(|x: Tensor| {
        thread::spawn(move || x.copy_from_slice(&[x.to_vec::<u8>()?[0] + 1])).join().unwrap()
    })?;
    stream.call_staged::<()>(&increment, (&x,))?;
    assert_eq!(x.to_vec::<u8>()?, [1]);
    let graph = stream.capture(|| {
        stream.fill(&x, 5u8)?;
        stream.call(&increment, (&x,))
    })?;
    graph.launch(&stream)?;
    assert_eq!(x.to_vec::<u8>()?, [6]);
    Ok(())
}

#[test]
fn a_staged_call_in_a_graph_does_not_take_a_dict_to_another_thread() -> Result<()> {
    let stream = Stream::new(Device::CPU)?;
    let dict = Dict::new([("calls", 0)])?;
    let count = Function::new(|dict: Dict| dict.insert("calls", 1))?;
    let graph = stream.capture(|| stream.call_staged(&count, (&dict,)))?;
    let elsewhere = thread::spawn(move || graph.launch(&stream)).join().unwrap();
    assert_fails(elsewhere, "RuntimeError", "only its own thread");
    assert_eq!(dict.get::<i32>("calls")?, Some(0));
    Ok(())
}
