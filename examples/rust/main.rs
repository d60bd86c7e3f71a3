// Reads the sizes of items, and prints the bin that each goes into.
mod rule;

use std::io::{read_to_string, stdin};

fn main() {
    let mut room: Vec<f64> = Vec::new();
    for word in read_to_string(stdin()).unwrap().split_whitespace() {
        let size: f64 = word.parse().unwrap();
        let best = (0..room.len())
            .filter(|&bin| room[bin] >= size)
            .max_by(|&a, &b| rule::appeal(size, room[a]).total_cmp(&rule::appeal(size, room[b])));
        let bin = best.unwrap_or_else(|| {
            room.push(100.0);
            room.len() - 1
        });
        room[bin] -= size;
        println!("{bin}");
    }
}
