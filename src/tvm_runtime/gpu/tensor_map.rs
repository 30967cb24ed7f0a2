//! Reads the three argument lists by which host code asks for a CUDA tensor map.

use super::services::chosen_cuda_device;
use crate::abi::DLDataType;
use crate::device::kernel::driver_data_type;
use crate::device::{TensorMap, Tile};
use crate::error::{Error, Result};
use crate::value::{Any, AnyView};
use std::ffi::c_void;

const MAX_RANK: usize = 5;

/// The map's address, a dtype as the driver numbers them, the rank and the tensor's address; a
/// size, a stride, a box and a step for each dimension; and four modes.
pub(super) fn tilelang_tiled(args: &[AnyView<'_>]) -> Result<Any> {
    encode(args, |args| {
        let data_type = args.number()?;
        let (rank, address, sizes) = args.tensor(1)?;
        // The first stride is the element's size, which the driver does not take.
        args.number::<u64>()?;
        let strides = args.numbers(rank - 1)?;
        let tile = Tile::Box(args.numbers(rank)?);
        let steps = args.numbers(rank)?;
        let modes = args.numbers(4)?;
        Ok(TensorMap { data_type, rank, address, sizes, strides, steps, tile, modes })
    })
}

/// As above, with no box, and after the steps two corners, a count of pixels and one of channels.
pub(super) fn tilelang_im2col(args: &[AnyView<'_>]) -> Result<Any> {
    encode(args, |args| {
        let data_type = args.number()?;
        let (rank, address, sizes) = args.tensor(3)?;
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
    })
}

/// As TileLang's, with a DLPack dtype and no first stride. A last number, unless it is negative or
/// absent, is the driver's dtype to use instead.
pub(super) fn tvm_tiled(args: &[AnyView<'_>]) -> Result<Any> {
    encode(args, |args| {
        let dtype = args.next()?.cast::<DLDataType>()?;
        let (rank, address, sizes) = args.tensor(1)?;
        let strides = args.numbers(rank - 1)?;
        let tile = Tile::Box(args.numbers(rank)?);
        let steps = args.numbers(rank)?;
        let modes = args.numbers(4)?;
        let forced = if args.0.is_empty() { -1 } else { args.number::<i32>()? };
        let data_type = u32::try_from(forced).or_else(|_| driver_data_type(dtype))?;
        Ok(TensorMap { data_type, rank, address, sizes, strides, steps, tile, modes })
    })
}

fn encode(
    args: &[AnyView<'_>],
    read: impl FnOnce(&mut Arguments<'_, '_>) -> Result<TensorMap>,
) -> Result<Any> {
    let encode = || {
        let mut args = Arguments(args);
        let out = args.next()?.cast::<*mut c_void>()?;
        let map = read(&mut args)?;
        if out.is_null() || !args.0.is_empty() {
            return Err(Error::value("its address is NULL, or there are too many arguments"));
        }
        let encoded = chosen_cuda_device()?
            .encode_tensor_map(&map)
            .map_err(|why| why.within(format_args!("{map:?}")))?;
        // SAFETY: host code, which is trusted, gives room for a map.
        unsafe { out.cast::<[u8; 128]>().write(encoded) };
        Ok(Any::NONE)
    };
    encode().map_err(|why| why.within("cannot make a tensor map"))
}

struct Arguments<'a, 'v>(&'a [AnyView<'v>]);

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

    /// A rank of at least `least`, an address, and that many sizes.
    fn tensor(&mut self, least: usize) -> Result<(usize, usize, [u64; MAX_RANK])> {
        let rank = self.number()?;
        if !(least..=MAX_RANK).contains(&rank) {
            return Err(Error::value(format!("its rank is {rank}, outside {least} to {MAX_RANK}")));
        }
        Ok((rank, self.next()?.cast::<*mut c_void>()?.addr(), self.numbers(rank)?))
    }
}
