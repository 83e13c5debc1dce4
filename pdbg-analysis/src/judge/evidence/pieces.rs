//! Selects pieces of the account's running time, and sums them up.

use crate::collections::CollectVec;
use crate::profile::Profile;
use crate::profile::capacity::pieces::TimePiece;

/// The sum of the pieces' time.
#[inline(never)]
pub fn time_of(pieces: &[&TimePiece]) -> f64 {
    pieces.iter().map(|piece| piece.time).sum()
}

/// The running pieces that meet a condition, the longest first.
#[inline(never)]
pub fn pieces_where<'a>(
    profile: &'a Profile<'_>,
    is_wanted: &dyn Fn(&TimePiece) -> bool,
) -> Vec<&'a TimePiece> {
    profile
        .capacity
        .running
        .iter()
        .filter(|piece| piece.time > 0.0 && is_wanted(piece))
        .collect_vec()
}

/// How many threads were seen in some pieces, up to 64.
pub fn workers_in(profile: &Profile<'_>, pieces: &[&TimePiece]) -> u32 {
    let workers =
        |piece: &&TimePiece| Some(profile.names.stacks.samples.workers[piece.stack?.0 as usize]);
    pieces.iter().filter_map(workers).fold(0, |all, more| all | more).count_ones()
}
