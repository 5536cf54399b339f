// Spins in one function, and ends by itself.
mod shop {
    #[inline(never)]
    pub fn total() {
        for i in 0..10_000_000u64 {
            std::hint::black_box(i);
        }
    }
}

fn main() {
    println!("running");
    let start = std::time::Instant::now();
    while start.elapsed().as_secs() < 300 {
        shop::total();
    }
}
