//! The best path over the candidates, by what is known of them so far.
//!
//! It is dynamic programming over the boundaries in order. A boundary keeps the best way to it for each form of its
//! main tensor and, as arithmetic spent early is missed later, for each of a few levels of that.

use super::candidate::{Arrival, Candidate, Form, Leaves};

/// How many levels of spent arithmetic a boundary tells apart.
const LEVELS: usize = 12;

/// What a route makes least.
#[derive(Clone, Copy, Debug)]
pub(super) enum Goal {
    /// The peak, with each region in its most bands. It must be below this.
    Peak { below: usize },
    /// The time, with each region in the fewest bands that keep it within this.
    Time { ceiling: usize },
}

/// One stage of a route.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leg {
    pub candidate: usize,
    pub arrival: Arrival,
    pub bands: usize,
}

#[derive(Debug)]
pub(super) struct Route {
    pub legs: Vec<Leg>,
    /// The peak or the time, as the goal has it.
    pub cost: u64,
}

/// A way to some boundary.
#[derive(Clone, Copy)]
struct Way {
    score: Score,
    extra_multiply_adds: u64,
    form: Form,
    /// The way before the last leg, and that leg.
    last: Option<(usize, Leg)>,
}

/// Lower is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// The peak or the time, as the goal has it.
    cost: u64,
    /// What decides between equal costs: the sum of each turn's peak, or the number of legs.
    tie_break: u64,
}

/// The best route from boundary `first` to `last` that adds at most `spare_multiply_adds`. `candidates` are in the
/// order of their ends. `work` counts the steps that it takes.
pub(super) fn route(
    candidates: &[Candidate],
    [first, last]: [usize; 2],
    goal: Goal,
    spare_multiply_adds: u64,
    work: &mut usize,
) -> Option<Route> {
    let mut ways = vec![Way { score: Score::default(), extra_multiply_adds: 0, form: None, last: None }];
    // For each boundary, its range of `ways`.
    let mut ways_to = vec![0..0; last + 1];
    ways_to[first] = 0..1;
    let mut index = 0;
    for ending_alike in candidates.chunk_by(|a, b| a.stage.turns.end == b.stage.turns.end) {
        let mut best = Vec::new();
        for candidate in ending_alike {
            for before in ways_to[candidate.stage.turns.start].clone() {
                *work += 1;
                if let Some(way) = extended(&ways[before], before, candidate, index, goal)
                    && way.extra_multiply_adds <= spare_multiply_adds
                {
                    keep_unless_beaten(&mut best, level(&way, spare_multiply_adds), way);
                }
            }
            index += 1;
        }
        let start = ways.len();
        ways.extend(best.into_iter().map(|(_, way)| way));
        ways_to[ending_alike[0].stage.turns.end] = start..ways.len();
    }
    *work += candidates.len();

    let mut way = ways[ways_to[last].clone()].iter().min_by_key(|way| way.score)?;
    let mut route = Route { legs: Vec::new(), cost: way.score.cost };
    while let Some((before, leg)) = way.last {
        route.legs.push(leg);
        way = &ways[before];
    }
    route.legs.reverse();
    Some(route)
}

/// How much of the spare arithmetic `way` has spent: 0 for none at all, and otherwise 1 to [`LEVELS`].
fn level(way: &Way, spare_multiply_adds: u64) -> u128 {
    if way.extra_multiply_adds == 0 {
        return 0;
    }
    1 + u128::from(way.extra_multiply_adds) * LEVELS as u128 / (u128::from(spare_multiply_adds) + 1)
}

/// Adds `way` to the `best` ways to its boundary, and drops those that it beats. One way beats another of the same
/// form if it is no worse in level and in score.
fn keep_unless_beaten(best: &mut Vec<(u128, Way)>, level: u128, way: Way) {
    let is_beaten = best.iter().any(|(other_level, other)| {
        other.form == way.form && *other_level <= level && other.score <= way.score
    });
    if !is_beaten {
        best.retain(|(other_level, other)| {
            other.form != way.form || *other_level < level || other.score < way.score
        });
        best.push((level, way));
    }
}

/// `way` with `candidate` as one more leg, unless that is above what the goal allows.
fn extended(way: &Way, way_index: usize, candidate: &Candidate, index: usize, goal: Goal) -> Option<Way> {
    let arrival = candidate.arrival(way.form);
    let peak = candidate.least_peak[arrival as usize];
    let (bands, score) = match goal {
        // Among equal peaks, the route that stays lowest throughout is the least likely to be corrected.
        Goal::Peak { below } if peak < below => {
            let area = (peak as u64).saturating_mul(candidate.stage.turns.len() as u64);
            let cost = way.score.cost.max(peak as u64);
            (candidate.most_bands(), Score { cost, tie_break: way.score.tie_break.saturating_add(area) })
        }
        Goal::Time { ceiling } if peak <= ceiling => {
            let bands = candidate.bands_within(arrival, ceiling);
            let cost = way.score.cost.saturating_add(candidate.extra_time(bands));
            (bands, Score { cost, tie_break: way.score.tie_break + 1 })
        }
        _ => return None,
    };
    Some(Way {
        score,
        extra_multiply_adds: way.extra_multiply_adds.saturating_add(candidate.extra_multiply_adds(bands)),
        form: match candidate.leaves {
            Leaves::AsFound => way.form,
            Leaves::As(form) => form,
        },
        last: Some((way_index, Leg { candidate: index, arrival, bands })),
    })
}
