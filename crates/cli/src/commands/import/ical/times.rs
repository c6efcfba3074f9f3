//! The dates, times and recurrences of events.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::Result;
use chrono::TimeZone as _;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use rrule::{RRule, Tz, Unvalidated};

use super::lines::{Component, Property};
use super::zones;

/// The most occurrences of one event that are looked at, those in the past too: a daily event since 1900.
const MOST_STEPS: usize = 50_000;
const MOST_STEPS_IN_ALL: usize = 1_000_000;
/// A rule's whole year is worked out at once, so its size must be known to be small beforehand.
const MOST_TIMES_A_DAY: usize = 1_440;

/// A time on the wall of some zone.
#[derive(Clone, Debug)]
pub struct When {
    pub local: DateTime,
    pub zone: TimeZone,
    pub all_day: bool,
    /// Whether the zone is the importer's choice, as the file gives none.
    pub floats: bool,
}

impl When {
    pub fn instant(&self) -> Timestamp {
        self.zone.to_timestamp(self.local).unwrap_or(Timestamp::MAX)
    }

    /// Days are those of the calendar and hours are elapsed, as RFC 5545 counts them.
    pub fn plus(&self, length: Span) -> Option<Timestamp> {
        Some(self.zone.to_zoned(self.local).ok()?.checked_add(length).ok()?.timestamp())
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// The day of a date or of a time. Outlook names a day by its midnight.
    OnDay(Date),
    Day(Date),
    Local(DateTime),
    Instant(Timestamp),
}

/// `EXDATE`s or `RECURRENCE-ID`s, by the occurrences that they mean.
pub struct Named {
    positions: HashMap<Key, VecDeque<usize>>,
    taken: HashSet<usize>,
}

impl Named {
    pub fn new<'w>(names: impl Iterator<Item = &'w When>) -> Self {
        let mut positions = HashMap::<_, VecDeque<_>>::new();
        for (position, name) in names.enumerate() {
            let exact = match (name.all_day, name.floats) {
                (true, _) => Key::Day(name.local.date()),
                (false, true) => Key::Local(name.local),
                (false, false) => Key::Instant(name.instant()),
            };
            for key in [Key::OnDay(name.local.date()), exact] {
                positions.entry(key).or_default().push_back(position);
            }
        }
        Self { positions, taken: HashSet::new() }
    }

    /// Like [`Self::find`], but each is found only once.
    pub fn take(&mut self, start: &When) -> Option<usize> {
        self.find(start).inspect(|position| _ = self.taken.insert(*position))
    }

    /// The position of the first that means the occurrence at `start`.
    pub fn find(&mut self, start: &When) -> Option<usize> {
        let keys: &[Key] = match start.all_day {
            true => &[Key::OnDay(start.local.date())],
            false => &[Key::Day(start.local.date()), Key::Local(start.local), Key::Instant(start.instant())],
        };
        let first = |key: &Key| {
            let positions = self.positions.get_mut(key)?;
            while positions.pop_front_if(|position| self.taken.contains(position)).is_some() {}
            positions.front().copied()
        };
        keys.iter().filter_map(first).min()
    }
}

/// Reads the times of one calendar.
pub struct Times<'a> {
    pub calendar: &'a Component,
    /// For days, and for times that name no zone.
    pub zone: TimeZone,
    /// Whether the user chose it, so that it also overrules the zone in which Outlook has placed a day.
    pub is_chosen: bool,
    /// The occurrences that have been looked at, in every calendar.
    steps: &'a Cell<usize>,
    /// By `TZID`, as finding one can mean a search of the whole calendar.
    zones: RefCell<HashMap<String, Option<TimeZone>>>,
}

impl<'a> Times<'a> {
    pub fn new(calendar: &'a Component, zone: TimeZone, is_chosen: bool, steps: &'a Cell<usize>) -> Self {
        Self { calendar, zone, is_chosen, steps, zones: RefCell::default() }
    }

    /// Counts one more occurrence, from `property`, of an event that has `earlier` ones.
    pub fn step(&self, property: &Property, earlier: usize) -> Result<()> {
        self.steps.update(|steps| steps + 1);
        if earlier > MOST_STEPS {
            return Err(
                property.error(format!("it repeats more than {MOST_STEPS} times; use a MaintenanceWindow instead"))
            );
        }
        if self.steps.get() > MOST_STEPS_IN_ALL {
            let cause = format!("the events repeat more than {MOST_STEPS_IN_ALL} times in all, those in the past too");
            return Err(property.error(format!("{cause}; export a shorter period")));
        }
        Ok(())
    }

    fn zone_named(&self, id: &str) -> Option<TimeZone> {
        self.zones.borrow_mut().entry(id.to_owned()).or_insert_with(|| zones::find(id, self.calendar)).clone()
    }

    pub fn one(&self, property: &Property) -> Result<When> {
        self.read(property, &property.value)
    }

    /// `text` is the property's value, or a part of it.
    pub fn read(&self, property: &Property, text: &str) -> Result<When> {
        let text = text.trim().to_uppercase();
        let (digits, is_utc) = text.strip_suffix('Z').map_or((&*text, false), |digits| (digits, true));
        let local = match digits.len() {
            8 => Date::strptime("%Y%m%d", digits).map(DateTime::from).ok(),
            15 => DateTime::strptime("%Y%m%dT%H%M%S", digits).ok(),
            _ => None,
        };
        let local = local.ok_or_else(|| {
            property.error(format!("{text:?} is not a date like 20261224 or a time like 20261224T090000Z"))
        })?;
        let all_day = digits.len() == 8;
        let named = match property.parameter("TZID") {
            _ if all_day => None,
            _ if is_utc => Some(TimeZone::UTC),
            None => None,
            Some(id) => Some(self.zone_named(id).ok_or_else(|| {
                property.error(format!(
                    "the zone {id:?} is not known, and the file gives no rules for it; write an IANA name"
                ))
            })?),
        };
        Ok(When { local, all_day, floats: named.is_none(), zone: named.unwrap_or_else(|| self.zone.clone()) })
    }

    /// The starts that `rule` gives from `first` on, up to `until`, and whether it goes on after that. The event
    /// has `earlier` ones from other rules.
    pub fn expand(&self, rule: &Property, first: &When, until: Timestamp, earlier: usize) -> Result<(Vec<When>, bool)> {
        // The rule is run on the wall clock, as if that were UTC, so that all zone rules are those of the operator.
        let text = rule.value.to_uppercase();
        let (ends, parts): (Vec<&str>, Vec<&str>) =
            text.split(';').filter(|p| !p.is_empty()).partition(|p| p.starts_with("UNTIL="));
        let end = ends.first().map(|part| self.read(rule, part.trim_start_matches("UNTIL="))).transpose()?;
        let wall = TimeZone::UTC
            .to_timestamp(first.local)
            .ok()
            .and_then(|wall| Tz::UTC.timestamp_opt(wall.as_second(), 0).single());
        let wall = wall.ok_or_else(|| rule.error("the event's start is out of range"))?;
        let parsed = parts.join(";").parse::<RRule<Unvalidated>>().map_err(|cause| rule.error(cause))?;
        let lists = [parsed.get_by_hour(), parsed.get_by_minute(), parsed.get_by_second()];
        if lists.iter().fold(1_usize, |times, list| times.saturating_mul(list.len().max(1))) > MOST_TIMES_A_DAY {
            let cause = format!("it lists more than {MOST_TIMES_A_DAY} times a day; use a MaintenanceWindow instead");
            return Err(rule.error(cause));
        }
        let set = parsed.build(wall).map_err(|cause| rule.error(cause))?.limit();
        if (&set).into_iter().next().is_none() {
            return Err(rule.error("no date fits this rule; check its INTERVAL, COUNT and BY parts"));
        }

        let mut starts = Vec::new();
        for wall in &set {
            let Ok(wall) = Timestamp::from_second(wall.timestamp()) else { break };
            let start = When { local: TimeZone::UTC.to_datetime(wall), ..first.clone() };
            let is_over = end.as_ref().is_some_and(|end| match (end.all_day, end.floats) {
                (true, _) => start.local.date() > end.local.date(),
                (false, false) if !start.all_day => start.instant() > end.instant(),
                _ => start.local > end.local,
            });
            if is_over || start.instant() > until {
                return Ok((starts, !is_over));
            }
            self.step(rule, earlier + starts.len())?;
            starts.push(start);
        }
        Ok((starts, false))
    }
}

/// Reads a length such as `P1D` or `PT1H30M`.
pub fn length(property: &Property, text: &str) -> Result<Span> {
    text.trim().parse().map_err(|_| property.error(format!("{text:?} is not a duration like PT2H or P1D")))
}
