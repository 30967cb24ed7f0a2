//! A vector clock over the streams of one capture, which tells whether a fork was joined.

/// For each stream, how many of its steps come before a point.
#[derive(Clone, Default)]
pub(crate) struct Clock(Vec<u64>);

impl Clock {
    fn at(&mut self, stream: usize) -> &mut u64 {
        self.0.resize(self.0.len().max(stream + 1), 0);
        &mut self.0[stream]
    }

    pub(crate) fn tick(&mut self, stream: usize) {
        *self.at(stream) += 1;
    }

    pub(crate) fn join(&mut self, other: &Self) {
        for (stream, &steps) in other.0.iter().enumerate() {
            let known = self.at(stream);
            *known = steps.max(*known);
        }
    }

    /// Whether all that comes before `other` also comes before this.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(at, steps)| steps <= self.0.get(at).unwrap_or(&0))
    }
}

#[test]
fn a_fork_is_joined_through_a_third_stream_until_it_works_again() {
    let [mut origin, mut first, mut second] = [(); 3].map(|()| Clock::default());
    first.tick(1);
    second.join(&first);
    second.tick(2);
    assert!(!origin.covers(&first));
    origin.join(&second);
    assert!(origin.covers(&first) && origin.covers(&second));
    first.tick(1);
    assert!(!origin.covers(&first));
}
