// EVOLVE-BLOCK-START
/// How good a place a bin with this much room is for the item. The highest gets it.
pub fn appeal(size: f64, room: f64) -> f64 {
    -(room - size - 15.0).abs()
}
// EVOLVE-BLOCK-END
