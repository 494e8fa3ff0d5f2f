//! The call chain of known_calls.c.
use std::hint::black_box;
use std::time::{Duration, Instant};

#[inline(always)]
fn inner_inline(rounds: u64) -> u64 {
    let mut value = 1u64;
    let mut i = 0;
    while i < rounds {
        value = (!value / (rounds | 1)) ^ i;
        i += 1;
    }
    value
}

#[inline(never)]
fn leaf(rounds: u64) -> u64 {
    inner_inline(rounds)
}

struct Worker;

impl Worker {
    #[inline(never)]
    fn middle(&self) -> u64 {
        leaf(black_box(200000)) ^ 1
    }
}

#[inline(always)]
fn outer_inline() -> u64 {
    black_box(&Worker).middle()
}

#[inline(never)]
fn outer(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        black_box(outer_inline());
    }
}

fn main() {
    outer(Duration::from_millis(300));
    black_box(0);
}
