//! A vector clock over the streams of one capture, which tells whether a fork was joined.

use std::collections::TryReserveError;

/// For each stream, how many of its operations come before a point.
#[derive(Default)]
pub(crate) struct Clock(Vec<u64>);

impl Clock {
    fn grow_to(&mut self, streams: usize) -> Result<(), TryReserveError> {
        self.0.try_reserve(streams.saturating_sub(self.0.len()))?;
        self.0.resize(self.0.len().max(streams), 0);
        Ok(())
    }

    pub(crate) fn tick(&mut self, stream: usize) -> Result<(), TryReserveError> {
        self.grow_to(stream + 1).map(|()| self.0[stream] += 1)
    }

    pub(crate) fn join(&mut self, other: &Self) -> Result<(), TryReserveError> {
        self.grow_to(other.0.len())?;
        self.0.iter_mut().zip(&other.0).for_each(|(known, &count)| *known = count.max(*known));
        Ok(())
    }

    pub(crate) fn try_clone(&self) -> Result<Self, TryReserveError> {
        let mut copy = Self::default();
        copy.join(self).map(|()| copy)
    }

    /// Whether all that comes before `other` also comes before this.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(at, count)| count <= self.0.get(at).unwrap_or(&0))
    }
}

#[test]
fn a_fork_is_joined_through_a_third_stream_until_it_works_again() {
    let [mut origin, mut first, mut second] = [(); 3].map(|()| Clock::default());
    first.tick(1).unwrap();
    second.join(&first).unwrap();
    second.tick(2).unwrap();
    assert!(!origin.covers(&first));
    origin.join(&second).unwrap();
    assert!(origin.covers(&first) && origin.covers(&second));
    first.tick(1).unwrap();
    assert!(!origin.covers(&first));
}
