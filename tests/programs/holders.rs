// As holders.cc, with Rust's Mutex.
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

static TABLE_LOCK: Mutex<()> = Mutex::new(());
static STEP: AtomicU32 = AtomicU32::new(0);

fn await_step(wanted: u32) {
    while STEP.load(SeqCst) < wanted {
        thread::sleep(Duration::from_micros(500));
    }
}

#[inline(never)]
fn hold_asleep() -> u32 {
    thread::sleep(Duration::from_millis(12));
    STEP.load(SeqCst)
}

#[inline(never)]
fn hold_busy() -> u32 {
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(6) {}
    STEP.load(SeqCst)
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    for (which, hold) in [(0, hold_asleep as fn() -> u32), (1, hold_busy)] {
        thread::spawn(move || {
            for round in 0..rounds {
                await_step(4 * round + 2 * which);
                let _guard = TABLE_LOCK.lock();
                STEP.fetch_add(1, SeqCst);
                hold();
            }
        });
    }
    let mut caused = [0, 0];
    for turn in 0..2 * rounds {
        await_step(2 * turn + 1);
        let began = Instant::now();
        let _guard = TABLE_LOCK.lock();
        caused[turn as usize % 2] += began.elapsed().as_nanos();
        STEP.fetch_add(1, SeqCst);
    }
    println!("hold_asleep {}\nhold_busy {}", caused[0], caused[1]);
}
