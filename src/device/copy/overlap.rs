//! Decides whether strided views share a byte. Ranges alone cannot, since views may interleave.
#![forbid(unsafe_code)]

use super::View;
use smallvec::SmallVec;

/// The search is exponential at worst. Views that it cannot clear in this many steps count as
/// overlapping.
const MAX_STEPS: u32 = 1 << 20;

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
    pub(super) fn overlaps(&self, other: &View) -> bool {
        let ([low, high], [other_low, other_high]) = (self.bounds(), other.bounds());
        if high < other_low || other_high < low {
            return false;
        }
        // Counting up from this view's lowest byte must meet counting down from the other's
        // highest.
        let (distance, slack) = (other_high - low, 2 * (self.element as i128 - 1));
        let terms = self.terms().chain(other.terms()).collect();
        can_sum(terms, distance - slack, distance, &mut { MAX_STEPS })
    }

    /// Whether two of its indices name one element.
    pub(in crate::device) fn overlaps_itself(&self) -> bool {
        let mut terms: Terms = self.terms().collect();
        terms.sort_unstable_by_key(|term| term.stride);
        let (mut inner_reach, mut steps) = (0, MAX_STEPS);
        terms.iter().enumerate().any(|(axis, term)| {
            let reach = inner_reach;
            inner_reach += term.stride * term.most;
            term.stride <= reach && {
                // One step or more along this axis, undone by steps either way along inner ones.
                let inner = terms[..axis].iter().map(|term| Term { most: 2 * term.most, ..*term });
                let terms = inner.chain([Term { most: term.most - 1, ..*term }]).collect();
                can_sum(terms, reach - term.stride, reach - term.stride, &mut steps)
            }
        })
    }
}

/// Whether some choice from each term adds up to between `low` and `high`.
fn can_sum(mut terms: Terms, low: i128, high: i128, steps: &mut u32) -> bool {
    terms.retain(|term| term.stride > 0);
    terms.sort_unstable_by_key(|term| -term.stride);
    terms.dedup_by(|next, kept| {
        kept.most += if next.stride == kept.stride { next.most } else { 0 };
        next.stride == kept.stride
    });
    search(&terms, low, high, steps)
}

fn search(terms: &[Term], low: i128, high: i128, steps: &mut u32) -> bool {
    let Some((first, rest)) = terms.split_first() else { return low <= 0 && 0 <= high };
    let Some(left) = steps.checked_sub(1) else { return true };
    *steps = left;
    let divisor = terms.iter().fold(0, |divisor, term| gcd(divisor, term.stride));
    if high - high.rem_euclid(divisor) < low {
        return false;
    }
    let rest_reach: i128 = rest.iter().map(|term| term.stride * term.most).sum();
    let fewest = -(rest_reach - low).div_euclid(first.stride);
    (fewest.max(0)..=first.most.min(high.div_euclid(first.stride)))
        .any(|count| search(rest, low - count * first.stride, high - count * first.stride, steps))
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
