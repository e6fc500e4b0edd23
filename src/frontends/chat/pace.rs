//! Flood control: when the next call may go, to one chat and over all of them. Time is an input.

use super::platform::Pace;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use tokio::time::Instant;

/// How many calls a rested chat takes at once.
const BURST: u32 = 3;
/// A second, and room for calls that the network bunches up.
const WINDOW: Duration = Duration::from_millis(1200);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

pub struct Pacer {
    pub pace: Pace,
    lanes: HashMap<String, Lane>,
    /// The times of the latest calls, those still to come included, in order.
    calls: VecDeque<Instant>,
}

/// One chat, with all of its topics.
#[derive(Clone, Copy)]
struct Lane {
    /// When it will have made up for its calls so far.
    rested: Instant,
    /// The end of a pause that the platform asked for, or that follows a failure.
    held: Instant,
}

impl Pacer {
    pub fn new(pace: Pace) -> Self {
        Self { pace, lanes: HashMap::new(), calls: VecDeque::new() }
    }

    fn lane(&mut self, chat: &str, now: Instant) -> &mut Lane {
        self.lanes.entry(chat.into()).or_insert(Lane { rested: now, held: now })
    }

    fn interval(&self, is_group: bool) -> Duration {
        if is_group { self.pace.group } else { self.pace.private }
    }

    pub fn hold(&mut self, chat: &str, now: Instant, pause: Duration) {
        let lane = self.lane(chat, now);
        lane.held = lane.held.max(now + pause);
    }

    /// When the chat takes a call that is due.
    pub fn due_at(&mut self, chat: &str, is_group: bool, now: Instant) -> Instant {
        let (burst, lane) = (self.interval(is_group) * (BURST - 1), *self.lane(chat, now));
        (now + lane.rested.saturating_duration_since(now).saturating_sub(burst)).max(lane.held)
    }

    /// When a call can be spared for what is only nice to have: the chat is rested, and half of
    /// the calls over all chats are free for answers.
    pub fn spare_at(&mut self, chat: &str, now: Instant) -> Instant {
        let Lane { rested, held } = *self.lane(chat, now);
        self.free_at(self.pace.per_second.div_ceil(2), now).max(rested).max(held)
    }

    fn free_at(&self, allowed: u32, now: Instant) -> Instant {
        let oldest = self.calls.len().checked_sub(allowed as usize).map(|index| self.calls[index] + WINDOW);
        oldest.into_iter().chain(self.calls.back().copied()).fold(now, Instant::max)
    }

    /// Books a call that is no message, and returns its time.
    pub fn book(&mut self, now: Instant) -> Instant {
        while self.calls.pop_front_if(|call| *call + WINDOW < now).is_some() {}
        let at = self.free_at(self.pace.per_second, now);
        self.calls.push_back(at);
        at
    }

    /// Books a message, an edit or a deletion.
    pub fn book_in(&mut self, chat: &str, is_group: bool, now: Instant) -> Instant {
        let (at, interval) = (self.book(now), self.interval(is_group));
        let lane = self.lane(chat, now);
        lane.rested = lane.rested.max(at) + interval;
        at
    }
}

/// The pause after this many failures in a row.
pub fn backoff(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(MAX_BACKOFF)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PACE: Pace =
        Pace { private: Duration::from_secs(1), group: Duration::from_millis(3400), per_second: 30 };

    fn most_within(times: &[Instant], span: Duration) -> usize {
        let from =
            |first: &Instant| times.iter().filter(|time| (*first..*first + span).contains(time)).count();
        times.iter().map(from).max().unwrap_or(0)
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(40))]

        #[test]
        fn no_traffic_passes_thirty_calls_a_second_or_twenty_a_minute_in_a_group(
            attempts in prop::collection::vec((prop_oneof![Just(0u8), 0..80u8], prop_oneof![9 => 0..9u64, 1 => 0..3000u64]), 0..600)
        ) {
            let (mut pacer, mut now) = (Pacer::new(PACE), Instant::now());
            let (mut all, mut in_group) = (Vec::new(), Vec::new());
            for (chat, pause) in attempts {
                now += Duration::from_millis(pause);
                let (is_group, chat) = (chat == 0, chat.to_string());
                if pacer.due_at(&chat, is_group, now) <= now {
                    all.push(pacer.book_in(&chat, is_group, now));
                    in_group.extend(all.last().filter(|_| is_group));
                }
            }
            prop_assert!(most_within(&all, Duration::from_secs(1)) <= 30);
            prop_assert!(most_within(&in_group, Duration::from_secs(60)) <= 20);
        }
    }

    #[test]
    fn live_edits_leave_room_for_the_answer_and_a_pause_holds_both() {
        let (mut pacer, now) = (Pacer::new(PACE), Instant::now());
        assert_eq!(pacer.book_in("a", false, now), now);
        assert_eq!((pacer.due_at("a", false, now), pacer.spare_at("a", now)), (now, now + PACE.private));
        let pause = Duration::from_secs(35);
        pacer.hold("a", now, pause);
        assert_eq!((pacer.due_at("a", false, now), pacer.spare_at("a", now)), (now + pause, now + pause));
        assert_eq!(pacer.due_at("b", false, now), now);
    }

    #[test]
    fn pauses_double_up_to_a_minute() {
        let pauses =
            [1, 2, 3, 7, u32::MAX].map(|failures| backoff(Duration::from_secs(1), failures).as_secs());
        assert_eq!(pauses, [1, 2, 4, 60, 60]);
    }
}
