// Every third call panics. Prints how many did, and the median of its own timings of the others.
use std::time::{Duration, Instant};

#[inline(never)]
fn risky(round: u32) -> u32 {
    std::thread::sleep(Duration::from_millis(3));
    assert!(round % 3 != 0);
    round
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let mut times = Vec::new();
    for round in 0..30 {
        let start = Instant::now();
        if std::panic::catch_unwind(|| risky(round)).is_ok() {
            times.push(start.elapsed().as_nanos());
        }
    }
    times.sort();
    println!("{} {}", 30 - times.len(), times[times.len() / 2 - 1]);
}
