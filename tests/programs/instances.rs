// Two instances of one generic function.
use std::hint::black_box;

#[inline(never)]
fn count<T: Copy + std::ops::Not<Output = T>>(mut value: T) {
    for _ in 0..black_box(100_000_000u64) {
        value = black_box(!value);
    }
}

fn main() {
    count(1u16);
    count(1i64);
}
