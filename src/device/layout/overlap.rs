//! Decides whether strided views share a byte. Ranges alone cannot, since views may interleave.
#![forbid(unsafe_code)]

use super::View;
use crate::error::Result;
use smallvec::SmallVec;

/// The search is exponential at worst, so it gives up after this many steps.
const MAX_STEPS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlap {
    No,
    Yes,
    Undecided,
}

/// Any multiple of `stride` from 0 to `most` times it.
#[derive(Clone, Copy)]
struct Term {
    stride: i128,
    most: i128,
}

type Terms = SmallVec<[Term; 8]>;

impl View<'_> {
    fn terms(&self) -> impl Iterator<Item = Term> {
        let axes = self.axes.iter();
        axes.map(|axis| Term { stride: axis.stride.abs() as i128, most: axis.extent as i128 - 1 })
    }

    /// Both have one element size, are not empty, and are in one address space.
    pub(crate) fn overlap(&self, other: &View) -> Overlap {
        let ([low, high], [other_low, other_high]) = (self.bounds(), other.bounds());
        if high < other_low || other_high < low {
            return Overlap::No;
        }
        // They share a byte if offsets from this view's lowest byte and from the other's highest
        // add up to the distance between the two: a bounded linear Diophantine equation.
        let (distance, slack) = (other_high - low, 2 * (self.element as i128 - 1));
        let terms = self.terms().chain(other.terms()).collect();
        can_sum(terms, distance - slack, distance, &mut { MAX_STEPS })
    }

    /// Whether two of its indices name one element.
    pub(crate) fn overlaps_itself(&self) -> Result<bool> {
        let mut terms: Terms = self.terms().collect();
        terms.sort_unstable_by_key(|term| term.stride);
        let (mut reach, mut steps) = (0, MAX_STEPS);
        for (axis, term) in terms.iter().enumerate() {
            if term.stride <= reach {
                // One step or more along this axis, undone by steps either way along inner ones.
                let inner = terms[..axis].iter().map(|term| Term { most: 2 * term.most, ..*term });
                let terms = inner.chain([Term { most: term.most - 1, ..*term }]).collect();
                match can_sum(terms, reach - term.stride, reach - term.stride, &mut steps) {
                    Overlap::No => {}
                    Overlap::Yes => return Ok(true),
                    Overlap::Undecided => return self.repeats_an_address(),
                }
            }
            reach += term.stride * term.most;
        }
        Ok(false)
    }

    /// Decides the same by sorting every element's offset.
    pub(super) fn repeats_an_address(&self) -> Result<bool> {
        let count: usize = self.axes.iter().map(|axis| axis.extent).product();
        let [low, high] = self.bounds();
        if count as i128 * self.element as i128 > high - low + 1 {
            return Ok(true);
        }
        let mut offsets = vec![0];
        offsets.try_reserve_exact(count)?;
        for axis in &self.axes {
            let inner = offsets.len();
            for at in 0..inner * (axis.extent - 1) {
                offsets.push(offsets[at] + axis.stride);
            }
        }
        offsets.sort_unstable();
        Ok(offsets.windows(2).any(|pair| pair[0] == pair[1]))
    }
}

/// Whether some choice from each term adds up to between `low` and `high`.
fn can_sum(mut terms: Terms, low: i128, high: i128, steps: &mut u32) -> Overlap {
    terms.retain(|term| term.stride > 0);
    terms.sort_unstable_by_key(|term| -term.stride);
    terms.dedup_by(|next, kept| {
        kept.most += if next.stride == kept.stride { next.most } else { 0 };
        next.stride == kept.stride
    });
    search(&terms, low, high, steps)
}

/// A depth-first search, from the largest stride.
fn search(terms: &[Term], low: i128, high: i128, steps: &mut u32) -> Overlap {
    let Some((first, rest)) = terms.split_first() else {
        return if low <= 0 && 0 <= high { Overlap::Yes } else { Overlap::No };
    };
    let Some(left) = steps.checked_sub(1) else { return Overlap::Undecided };
    *steps = left;
    let reach = |terms: &[Term]| terms.iter().map(|term| term.stride * term.most).sum::<i128>();
    // The terms of any prefix add up to a multiple of their gcd, which the rest must be able to
    // bring into the range.
    let (mut divisor, mut remaining) = (0, reach(terms));
    for term in terms {
        divisor = gcd(divisor, term.stride);
        remaining -= term.stride * term.most;
        if high - high.rem_euclid(divisor) < low - remaining {
            return Overlap::No;
        }
    }
    let fewest = -(reach(rest) - low).div_euclid(first.stride);
    (fewest.max(0)..=first.most.min(high.div_euclid(first.stride)))
        .map(|count| search(rest, low - count * first.stride, high - count * first.stride, steps))
        .find(|&found| found != Overlap::No)
        .unwrap_or(Overlap::No)
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
