//! The gain where threads hammer a lock or a cache line, so that the operations themselves are the loss.

use pdbg_report::paths;

use super::overhead::overhead_gain;
use super::pieces::pieces_where;
use crate::catalog::function_names::last_segment;
use crate::catalog::mechanisms::Mechanism;
use crate::collections::map::Map;
use crate::collections::order::costliest;
use crate::judge::loss::Gain;
use crate::profile::Profile;
use crate::profile::capacity::pieces::TimePiece;
use crate::profile::stacks::FunctionId;
use crate::thresholds::*;

/// The verbs of calls that only count something, and so can be made once for many.
const COUNTING_VERBS: [&str; 7] = ["inc", "incr", "increment", "add", "tick", "record", "observe"];

/// The query that most contention is in, if it is in one.
pub fn contended_query(profile: &Profile<'_>) -> Option<FunctionId> {
    let mut queries = Map::<Option<FunctionId>, f64>::default();
    for piece in pieces_where(profile, &|piece| piece.contended > 0.0) {
        *queries.get_or_default(piece.role.query) += piece.contended;
    }
    costliest(queries.into_vec(), 1, |query| query.1).pop()?.0
}

/// The remedy also removes the operations and their misses. This is the larger of a `gain` that leaves
/// them, and that without this `share` of all such time.
///
/// One inside a `dependency` has a share of its own there. If the call to that only counts, the remedy
/// is to make it less often, so all of its time goes. So does that of a query of std's. Any
/// other call may be the work itself.
pub fn when_hammered(
    profile: &Profile<'_>,
    gain: Gain,
    share: f64,
    dependency: Option<(&str, f64)>,
) -> Gain {
    let stacks = &profile.names.stacks;
    let call_into = |piece: &TimePiece| {
        let (name, share) = dependency?;
        let call = stacks.callee(piece.stack?, &|it| paths::dependency(&it.file) == Some(name))?;
        Some((call, share))
    };
    let query = (share > SUBSTANTIAL_SHARE).then(|| contended_query(profile)).flatten();
    let removed = |piece: &TimePiece| {
        if query.is_some() && piece.role.query == query {
            return piece.time;
        }
        let (only_counts, share) = call_into(piece).map_or((false, share), |(call, share)| {
            let call = stacks.function(call);
            let verb = last_segment(&call.name).split('_').next();
            (verb.is_some_and(|verb| COUNTING_VERBS.contains(&verb)), share)
        });
        let is_whole = only_counts || piece.coordinates(Mechanism::Lock);
        share.min(1.0) * if is_whole { piece.time } else { piece.contended }
    };
    let without = overhead_gain(profile, &removed, 0.0);
    if without.wall > gain.wall { without } else { gain }
}
