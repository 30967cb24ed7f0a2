//! JSON text, with NaN and the infinities. Objects are Maps and arrays are Arrays.
#![forbid(unsafe_code)]

mod number;
mod parse;
mod scan;
mod write;

pub(crate) use parse::{Parser, parse};
pub(crate) use scan::Scanner;
pub(crate) use write::{Writer, stringify};

const POWERS_OF_TEN: [u128; 23] = {
    let mut powers = [1; 23];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};
