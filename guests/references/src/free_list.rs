//! The free parts of a space, in address order.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Debug, Default)]
pub struct FreeList {
    /// Sorted, non-empty and not adjacent.
    ranges: VecDeque<Range<u64>>,
    bytes: u64,
}

impl FreeList {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Takes between `least` and `most` bytes. Holes that are passed over are given up until the
    /// next collection, so that no hole is searched twice.
    pub fn take(&mut self, least: u64, most: u64) -> Option<Range<u64>> {
        let fit = self.ranges.iter().position(|r| r.end - r.start >= least)?;
        self.bytes -= self.ranges.drain(..fit).map(|r| r.end - r.start).sum::<u64>();
        let hole = &mut self.ranges[0];
        let taken = hole.start..hole.end.min(hole.start + most);
        hole.start = taken.end;
        if hole.is_empty() {
            self.ranges.pop_front();
        }
        self.bytes -= taken.end - taken.start;
        Some(taken)
    }

    /// Returns the unused end of what was taken last.
    pub fn put_back(&mut self, rest: Range<u64>) {
        self.bytes += rest.end - rest.start;
        match self.ranges.front_mut() {
            Some(first) if first.start == rest.end => first.start = rest.start,
            _ if rest.is_empty() => {}
            _ => self.ranges.push_front(rest),
        }
    }

    pub fn add(&mut self, freed: impl IntoIterator<Item = Range<u64>>) {
        let mut all: Vec<_> = self.ranges.drain(..).chain(freed).collect();
        all.sort_by_key(|range| range.start);
        self.bytes = 0;
        for range in all.into_iter().filter(|range| !range.is_empty()) {
            self.bytes += range.end - range.start;
            match self.ranges.back_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => self.ranges.push_back(range),
            }
        }
    }

    /// The parts of `space` that are not free.
    pub fn used(&self, space: &Range<u64>) -> UsedRanges {
        let starts = [space.start].into_iter().chain(self.ranges.iter().map(|r| r.end));
        let ends = self.ranges.iter().map(|r| r.start).chain([space.end]);
        let ranges = starts.zip(ends).map(|(start, end)| start..end);
        UsedRanges(ranges.filter(|range| !range.is_empty()).collect())
    }
}

/// Sorted, disjoint address ranges.
#[derive(Debug)]
pub struct UsedRanges(Vec<Range<u64>>);

impl UsedRanges {
    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn containing(&self, address: u64) -> Option<&Range<u64>> {
        let index = self.0.partition_point(|range| range.end <= address);
        self.0.get(index).filter(|range| range.start <= address)
    }
}
