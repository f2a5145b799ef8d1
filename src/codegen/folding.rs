//! Shortens the table of a routine, for tiled models whose rounds repeat the same calls.
//!
//! Take a Conv that reads the input row by row, and a copy of each result into a ring of two rows:
//!
//! ```text
//! CONV 0, 1000     COPY 40, 0              REPEAT 4
//! CONV 0, 1020     COPY 60, 0                  CONV 0, CYCLE(0)       cycle 0: length 1, moves by 20: 1000
//! CONV 0, 1040     COPY 40, 0       =>         COPY CYCLE(3), 0       cycle 3: length 2, moves by 0: 40, 60
//! CONV 0, 1060     COPY 60, 0              NEXT_ROUND
//! ```
//!
//! Any addresses at all are a cycle, at worst one as long as the loop, so folding never depends on how memory was
//! planned. Outside of loops, a call that the table already has is replaced by a reference to it.

use std::collections::HashMap;

use super::constants::Address;
use super::tables::{COUNT_BITS, Entry, FIRST_CYCLE, KernelCall, SETTINGS_BITS};

/// Fewer rounds are shorter as references.
const FEWEST_ROUNDS: usize = 4;
/// A round is looked for up to this many later calls of the same kernel with the same settings.
const MOST_CANDIDATES: usize = 64;

/// The entries of a routine as they are written.
pub(super) struct Folded {
    pub entries: Vec<Entry>,
    /// As `c/run_table.c` reads them.
    pub cycles: Vec<u32>,
}

impl Folded {
    pub fn new(entries: &[Entry]) -> Self {
        let plain = Self { entries: with_references(entries), cycles: Vec::new() };
        let mut looped = with_loops(entries);
        looped.entries = with_references(&looped.entries);
        // A call in a loop cannot stand in for one outside, so loops of few rounds may cost more than they save.
        let has_addresses = FIRST_CYCLE + looped.cycles.len() < Address::NOWHERE.0;
        if has_addresses && looped.words() < plain.words() { looped } else { plain }
    }

    pub fn words(&self) -> usize {
        self.entries.iter().map(Entry::words).sum::<usize>() + self.cycles.len()
    }
}

/// `entries`, with [`Entry::Again`] for each stretch of calls that are there already.
fn with_references(entries: &[Entry]) -> Vec<Entry> {
    let mut folded = Vec::new();
    let mut known: HashMap<&KernelCall, usize> = HashMap::new();
    let mut words = 0;
    // The word after the calls that the last reference covers.
    let mut covered = 0;
    for entry in entries {
        let mut new = entry.clone();
        if let Entry::Call(call) = entry {
            if let Some(&word) = known.get(call) {
                let continues = word == covered;
                covered = word + entry.words();
                if continues
                    && let Some(Entry::Again { calls, .. }) = folded.last_mut()
                    && *calls + 1 < 1 << COUNT_BITS
                {
                    *calls += 1;
                    continue;
                }
                new = Entry::Again { word, calls: 1 };
            } else if words < 1 << SETTINGS_BITS {
                known.insert(call, words);
            }
        }
        words += new.words();
        folded.push(new);
    }
    folded
}

fn with_loops(entries: &[Entry]) -> Folded {
    let symbols = Symbols::new(entries);
    let mut cycles = Cycles::default();
    let mut folded = Vec::new();
    let mut start = 0;
    while start < entries.len() {
        let Some(Loop { period, rounds }) = symbols.best_loop(start) else {
            folded.push(entries[start].clone());
            start += 1;
            continue;
        };
        let looped = &entries[start..start + period * rounds];
        folded.push(Entry::Repeat { rounds });
        for first in 0..period {
            let calls: Vec<_> = looped[first..].iter().step_by(period).filter_map(Entry::as_call).collect();
            let operand = |port| cycles.operand(calls.iter().map(|call| call.operands[port]).collect());
            let operands = (0..calls[0].operands.len()).map(operand).collect();
            folded.push(Entry::Call(KernelCall { operands, ..*calls[0] }));
        }
        folded.push(Entry::NextRound);
        start += looped.len();
    }
    Folded { entries: folded, cycles: cycles.words }
}

#[derive(Clone, Copy)]
struct Loop {
    /// The entries in a round.
    period: usize,
    rounds: usize,
}

/// A number for each entry, which calls share if they differ in their addresses at most.
struct Symbols {
    symbols: Vec<usize>,
    /// The next entry with the same symbol.
    next: Vec<Option<usize>>,
    /// For each length: the hash of that many symbols from the first on, and the power of the hash's base.
    prefixes: Vec<(u64, u64)>,
}

impl Symbols {
    fn new(entries: &[Entry]) -> Self {
        const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut symbols: Vec<_> = (0..entries.len()).collect();
        let mut next = vec![None; entries.len()];
        let mut latest = HashMap::new();
        for (index, entry) in entries.iter().enumerate() {
            if let Some(call) = entry.as_call()
                && let Some(earlier) = latest.insert((call.kernel, call.settings, call.operands.len()), index)
            {
                symbols[index] = symbols[earlier];
                next[earlier] = Some(index);
            }
        }
        let mut prefixes = vec![(0u64, 1u64)];
        for (index, &symbol) in symbols.iter().enumerate() {
            let (hash, power) = prefixes[index];
            prefixes.push((hash.wrapping_mul(BASE).wrapping_add(symbol as u64), power.wrapping_mul(BASE)));
        }
        Self { symbols, next, prefixes }
    }

    fn hash(&self, start: usize, len: usize) -> u64 {
        self.prefixes[start + len].0.wrapping_sub(self.prefixes[start].0.wrapping_mul(self.prefixes[len].1))
    }

    /// The loop from `start` on that saves the most entries.
    fn best_loop(&self, start: usize) -> Option<Loop> {
        let saved = |found: Loop| found.period * (found.rounds - 1);
        let mut best: Option<Loop> = None;
        for second in std::iter::successors(self.next[start], |&index| self.next[index]).take(MOST_CANDIDATES)
        {
            let period = second - start;
            if start + FEWEST_ROUNDS * period > self.symbols.len() {
                break;
            }
            // Most candidates fail, and the hash says so at once.
            let len = (FEWEST_ROUNDS - 1) * period;
            if self.hash(start, len) != self.hash(second, len) {
                continue;
            }
            let equal = self.symbols[start..].iter().zip(&self.symbols[second..]).take_while(|(a, b)| a == b);
            let found = Loop { period, rounds: 1 + equal.count() / period };
            if saved(found) > best.map_or(0, saved) {
                best = Some(found);
            }
        }
        best
    }
}

#[derive(Default)]
struct Cycles {
    words: Vec<u32>,
    known: HashMap<Vec<u32>, usize>,
}

impl Cycles {
    /// What to write for an operand that has these `addresses`, round by round.
    fn operand(&mut self, addresses: Vec<Address>) -> Address {
        if addresses.iter().all(|&address| address == addresses[0]) {
            return addresses[0];
        }
        let addresses: Vec<_> = addresses.into_iter().map(|address| address.0 as u32).collect();
        let moves: Vec<_> = addresses.array_windows().map(|[from, to]| to.wrapping_sub(*from)).collect();
        let len = shortest_period(&moves);
        let mut cycle = vec![len as u32, addresses[len].wrapping_sub(addresses[0])];
        cycle.extend(&addresses[..len]);
        let start = *self.known.entry(cycle).or_insert_with_key(|cycle| {
            self.words.extend(cycle);
            self.words.len() - cycle.len()
        });
        Address(FIRST_CYCLE + start)
    }
}

/// The least `p` for which each of `values` equals the one `p` before it, by Knuth, Morris and Pratt.
fn shortest_period(values: &[u32]) -> usize {
    // For each prefix, the length of its longest proper prefix that it also ends with.
    let mut borders = vec![0; values.len()];
    for end in 1..values.len() {
        let mut border = borders[end - 1];
        while border > 0 && values[border] != values[end] {
            border = borders[border - 1];
        }
        borders[end] = border + usize::from(values[border] == values[end]);
    }
    values.len() - borders[values.len() - 1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::net::for_any;

    fn call(kernel: usize, operands: [usize; 2]) -> Entry {
        Entry::Call(KernelCall { kernel, settings: 0, operands: operands.map(Address).into() })
    }

    /// The calls that `c/run_table.c` would make.
    fn unfolded(folded: &Folded) -> Vec<Entry> {
        let mut at_word = HashMap::new();
        let mut words = 0;
        for (index, entry) in folded.entries.iter().enumerate() {
            at_word.insert(words, index);
            words += entry.words();
        }
        let mut calls = Vec::new();
        let mut index = 0;
        let mut first = 0;
        let mut round = 0;
        let mut all_rounds = 0;
        while let Some(entry) = folded.entries.get(index) {
            index += 1;
            let made = match *entry {
                Entry::Again { word, calls } => &folded.entries[at_word[&word]..][..calls],
                Entry::Repeat { rounds } => {
                    (first, round, all_rounds) = (index, 0, rounds);
                    continue;
                }
                Entry::NextRound => {
                    round += 1;
                    index = if round < all_rounds { first } else { index };
                    continue;
                }
                _ => std::slice::from_ref(entry),
            };
            for mut call in made.iter().map(|entry| entry.as_call().unwrap().clone()) {
                for operand in call.operands.iter_mut().filter(|operand| operand.0 >= FIRST_CYCLE) {
                    let cycle = &folded.cycles[operand.0 - FIRST_CYCLE..];
                    let len = cycle[0] as usize;
                    operand.0 = cycle[2 + round % len]
                        .wrapping_add(cycle[1].wrapping_mul((round / len) as u32))
                        as usize;
                }
                calls.push(Entry::Call(call));
            }
        }
        calls
    }

    #[test]
    fn a_thousand_rounds_take_the_room_of_one() {
        let round = |round: usize| [call(0, [0, 1000 + 20 * round]), call(1, [40 + 20 * (round % 2), 0])];
        let folded = Folded::new(&Vec::from_iter((0..1000).flat_map(round)));
        assert_eq!(folded.cycles, [1, 20, 1000, 2, 0, 40, 60]);
        assert_eq!(folded.entries.len(), 4);
    }

    #[test]
    fn folding_keeps_every_call() {
        for_any(200, |mut choices| {
            let mut entries = Vec::new();
            for _ in 0..choices.usize(1..5) {
                let kernels: Vec<_> = (0..choices.usize(1..40)).map(|_| choices.usize(0..30)).collect();
                let ring = choices.usize(1..5);
                let stray = choices.usize(0..12);
                for round in 0..choices.usize(1..12) {
                    let addresses = [round % ring, if round == stray { 7 } else { 100 - round }];
                    entries.extend(
                        kernels.iter().map(|&kernel| call(kernel, addresses.map(|at| at * (kernel % 3)))),
                    );
                }
            }
            assert!(unfolded(&Folded::new(&entries)) == entries);
            assert!(unfolded(&with_loops(&entries)) == entries);
        });
    }
}
