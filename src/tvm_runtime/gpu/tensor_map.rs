//! Reads the three argument lists by which host code asks for a CUDA tensor map.

use super::services::chosen_cuda_device;
use crate::abi::DLDataType;
use crate::device::kernel::driver_data_type;
use crate::device::{TensorMap, Tile};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::value::{Any, AnyView};
use std::ffi::c_void;

const MAX_RANK: usize = 5;

/// Reads the arguments that follow the address at which the map is wanted.
pub(super) type ReadMap = fn(&mut Arguments<'_, '_>) -> Result<TensorMap>;

/// A dtype as the driver numbers them, the rank and the tensor's address; a size, a stride, a box
/// and a step for each dimension; and four modes.
pub(super) fn tilelang_tiled(args: &mut Arguments<'_, '_>) -> Result<TensorMap> {
    let data_type = args.number()?;
    let rank = args.rank(1)?;
    let address = args.address()?;
    let sizes = args.numbers(rank)?;
    // The first stride is the element's size, which the driver does not take.
    args.number::<u64>()?;
    let strides = args.numbers(rank - 1)?;
    let tile = Tile::Box(args.numbers(rank)?);
    let steps = args.numbers(rank)?;
    let modes = args.numbers(4)?;
    Ok(TensorMap { data_type, rank, address, sizes, strides, steps, tile, modes })
}

/// As `tilelang_tiled`, with no box. After the steps come two corners, a count of pixels and one of
/// channels.
pub(super) fn tilelang_im2col(args: &mut Arguments<'_, '_>) -> Result<TensorMap> {
    let data_type = args.number()?;
    let rank = args.rank(3)?;
    let address = args.address()?;
    let sizes = args.numbers(rank)?;
    args.number::<u64>()?;
    let strides = args.numbers(rank - 1)?;
    let steps = args.numbers(rank)?;
    let lower = args.numbers(rank - 2)?;
    let upper = args.numbers(rank - 2)?;
    let pixels = args.number()?;
    let channels = args.number()?;
    let modes = args.numbers(4)?;
    let tile = Tile::Im2col { lower, upper, pixels, channels };
    Ok(TensorMap { data_type, rank, address, sizes, strides, steps, tile, modes })
}

/// As `tilelang_tiled`, with a DLPack dtype and no first stride. A last number, unless it is
/// negative or absent, is the driver's dtype to use instead.
pub(super) fn tvm_tiled(args: &mut Arguments<'_, '_>) -> Result<TensorMap> {
    let dtype = args.next()?.cast::<DLDataType>()?;
    let rank = args.rank(1)?;
    let address = args.address()?;
    let sizes = args.numbers(rank)?;
    let strides = args.numbers(rank - 1)?;
    let tile = Tile::Box(args.numbers(rank)?);
    let steps = args.numbers(rank)?;
    let modes = args.numbers(4)?;
    let forced = if args.0.is_empty() { -1 } else { args.number::<i32>()? };
    let data_type = u32::try_from(forced).or_else(|_| driver_data_type(dtype))?;
    Ok(TensorMap { data_type, rank, address, sizes, strides, steps, tile, modes })
}

/// The function that host code calls with an address for a map, and then what `read` reads.
pub(super) fn function(read: ReadMap) -> Function {
    let encode = move |args: &[AnyView<'_>]| {
        let mut args = Arguments(args);
        let out = args.next()?.cast::<*mut c_void>()?;
        let map = read(&mut args)?;
        if out.is_null() || !args.0.is_empty() {
            return Err(Error::value("its address is NULL, or there are too many arguments"));
        }
        let encoded = chosen_cuda_device()?.encode_tensor_map(&map);
        let encoded = encoded.map_err(|why| why.within(format_args!("{map:?}")))?;
        // SAFETY: only a trusted library's host code calls this, and it gives room for a map.
        unsafe { out.cast::<[u8; 128]>().write(encoded) };
        Ok(Any::NONE)
    };
    Function::packed(move |args| encode(args).map_err(|why| why.within("cannot make a tensor map")))
}

/// The arguments that have not been read yet.
pub(super) struct Arguments<'a, 'v>(&'a [AnyView<'v>]);

impl<'a, 'v> Arguments<'a, 'v> {
    fn next(&mut self) -> Result<&'a AnyView<'v>> {
        self.0.split_off_first().ok_or_else(|| Error::wrong_type("there are too few arguments"))
    }

    fn number<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let number = self.next()?.cast::<i64>()?;
        T::try_from(number).map_err(|_| Error::value(format!("{number} is out of range")))
    }

    /// `count` numbers, and then zeros.
    fn numbers<T: TryFrom<i64> + Copy + Default, const N: usize>(
        &mut self,
        count: usize,
    ) -> Result<[T; N]> {
        let mut numbers = [T::default(); N];
        for number in &mut numbers[..count] {
            *number = self.number()?;
        }
        Ok(numbers)
    }

    fn rank(&mut self, least: usize) -> Result<usize> {
        let rank = self.number()?;
        if !(least..=MAX_RANK).contains(&rank) {
            return Err(Error::value(format!("its rank is {rank}, outside {least} to {MAX_RANK}")));
        }
        Ok(rank)
    }

    fn address(&mut self) -> Result<usize> {
        Ok(self.next()?.cast::<*mut c_void>()?.addr())
    }
}
