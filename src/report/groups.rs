//! Sorts items into groups, in an order that does not depend on hashing.

use std::collections::HashMap;
use std::hash::Hash;

/// The items of each key, the largest group first and equal ones in their own order.
pub(super) fn groups<T: Copy, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = groups_in_order(items, key);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

/// The items of each key, in the order in which the keys first occur.
pub(super) fn groups_in_order<T: Copy, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let mut places = HashMap::new();
    let mut groups = Vec::<Vec<T>>::new();
    for item in items {
        let place = *places.entry(key(item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}
