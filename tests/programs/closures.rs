// Two closures of one function, the second with twice the work.
use std::hint::black_box;

#[inline(always)]
fn count_to(limit: u64) {
    let mut count = 0;
    while count < limit {
        count = black_box(count + 1);
    }
}

fn main() {
    let closures: [&dyn Fn(); 2] = [&|| count_to(40_000_000), &|| count_to(80_000_000)];
    for closure in black_box(closures) {
        closure();
    }
}
