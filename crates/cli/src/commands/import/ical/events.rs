//! Events, and the occurrences that are left of them once dates are excluded, moved and cancelled.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use jiff::{Span, Timestamp, ToSpan};

use super::lines::{Component, Property};
use super::times::{self, Named, Times, When};
use crate::commands::calendar::ics::KIND_PROPERTY;

pub struct Event<'a> {
    pub uid: String,
    component: &'a Component,
    times: &'a Times<'a>,
    summary: String,
    start: When,
    length: Span,
    /// The occurrence of its series that it stands in for.
    replaces: Option<When>,
    sequence: i64,
}

#[derive(Debug)]
pub struct Occurrence {
    pub start: Timestamp,
    pub end: Timestamp,
    pub summary: String,
    /// The summary of its series.
    pub title: String,
    /// What tells it from the others of its series: when it was first due.
    pub label: Option<String>,
    pub place: String,
}

impl<'a> Event<'a> {
    /// The inner error says why a sound component makes no freeze.
    pub fn read(component: &'a Component, times: &'a Times<'a>) -> Result<Result<Self, String>> {
        if component.name != "VEVENT" {
            return Ok(Err(format!("it is a {} and not an event", component.name)));
        }
        if let Some(kind) = component.get(KIND_PROPERTY).filter(|kind| kind.value != "Freeze") {
            return Ok(Err(format!("it shows a span of type {} and not a freeze", kind.value)));
        }
        let replaces = component.get("RECURRENCE-ID");
        if let Some(range) = replaces.filter(|id| id.parameter("RANGE").is_some()) {
            return Err(range.error("a change to all later occurrences is not supported; split the event in two"));
        }
        let first = component.get("DTSTART").or(replaces);
        let first = first.ok_or_else(|| anyhow!("{}: this event has no DTSTART", component.place))?;
        let read = |property: &Property| {
            let when = times.one(property)?;
            // Outlook may write a whole day as a midnight in its owner's zone.
            let is_day =
                component.says("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE") && when.local.time() == jiff::civil::Time::MIN;
            let zone = if is_day && times.is_chosen { times.zone.clone() } else { when.zone };
            anyhow::Ok(When { all_day: when.all_day || is_day, zone, ..when })
        };
        let start = read(first)?;
        let length = match (component.get("DTEND"), component.get("DURATION")) {
            (Some(property), _) => {
                let end = read(property)?;
                let length = match start.all_day && end.all_day {
                    // Some programs end a single day on that day, though the end is not included.
                    true => start
                        .local
                        .date()
                        .until(end.local.date())
                        .map(|days| if days.is_zero() { 1.day() } else { days }),
                    false => start.instant().until(end.instant()),
                };
                length
                    .ok()
                    .filter(|length| !length.is_negative())
                    .ok_or_else(|| property.error("it is before DTSTART"))?
            }
            (None, Some(property)) => times::length(property, &property.value)?,
            (None, None) => i32::from(start.all_day).days(),
        };
        let summary = component.get("SUMMARY").map(Property::text).unwrap_or_default();
        let uid = component.get("UID").map(Property::text).filter(|uid| !uid.is_empty());
        Ok(Ok(Self {
            uid: uid.unwrap_or_else(|| format!("{summary} {}", start.local)),
            replaces: replaces.map(|id| times.one(id)).transpose()?,
            sequence: component.get("SEQUENCE").and_then(|number| number.value.parse().ok()).unwrap_or(0),
            component,
            times,
            summary,
            start,
            length,
        }))
    }

    pub fn floats(&self) -> bool {
        self.start.floats
    }

    /// Every start with its length, or `None` if the event does not recur.
    fn recurrences(&self, until: Timestamp, notes: &mut Vec<String>) -> Result<Option<Vec<(When, Span)>>> {
        let Self { component, times, .. } = self;
        if component.get("RRULE").or(component.get("RDATE")).is_none() {
            return Ok(None);
        }
        let mut starts = vec![(self.start.clone(), self.length)];
        for rule in component.all("RRULE") {
            let (found, goes_on) = times.expand(rule, &self.start, until, starts.len())?;
            starts.extend(found.into_iter().map(|start| (start, self.length)));
            if goes_on {
                notes.push(format!(
                    "{}: {:?} goes on after {until:.0}; import it again before then",
                    rule.place, self.summary
                ));
            }
        }
        let values =
            |name| component.all(name).flat_map(|property| property.value.split(',').map(move |v| (property, v)));
        for (property, value) in values("RDATE") {
            times.step(property, starts.len())?;
            let (start, end) = value.split_once('/').map_or((value, None), |(start, end)| (start, Some(end)));
            let start = times.read(property, start)?;
            let length = match end {
                Some(length) if length.contains('P') => times::length(property, length)?,
                Some(end) => start.instant().until(times.read(property, end)?.instant())?,
                None => self.length,
            };
            starts.push((start, length));
        }
        if let Some(rule) = component.get("EXRULE") {
            notes.push(format!("{}: EXRULE is not carried over, so its dates are frozen too", rule.place));
        }
        let excluded = values("EXDATE")
            .map(|(property, value)| times.step(property, 0).and_then(|()| times.read(property, value)))
            .collect::<Result<Vec<_>>>()?;
        let mut excluded = Named::new(excluded.iter());
        starts.retain(|(start, _)| start.instant() <= until && excluded.find(start).is_none());
        starts.sort_by_key(|(start, _)| start.instant());
        starts.dedup_by_key(|(start, _)| start.instant());
        Ok(Some(starts))
    }

    fn occurrence(&self, start: &When, length: Span, due: Option<&When>, title: &str) -> Result<Occurrence> {
        let place = self.component.place.clone();
        let end = start.plus(length).ok_or_else(|| anyhow!("{place}: this event's end is out of range"))?;
        let label = due.map(|due| due.local.strftime(if due.all_day { "%Y%m%d" } else { "%Y%m%d-%H%M" }).to_string());
        Ok(Occurrence {
            start: start.instant(),
            end,
            summary: self.summary.clone(),
            title: title.to_owned(),
            label,
            place,
        })
    }

    /// Whether it makes freezes. If not, that is noted.
    fn counts(&self, notes: &mut Vec<String>) -> bool {
        let why = match (self.component.says("STATUS", "CANCELLED"), self.length.is_positive()) {
            (true, _) => "it is cancelled",
            (false, false) => "it takes no time",
            (false, true) => return true,
        };
        notes.push(format!("{}: {:?} is left out, as {why}", self.component.place, self.summary));
        false
    }
}

/// The events that share a `UID`: one, and those that stand in for single occurrences of it.
#[derive(Default)]
pub struct Series<'a> {
    events: Vec<Event<'a>>,
    /// Positions in `events`, by the occurrence that each stands in for.
    positions: HashMap<Option<Timestamp>, usize>,
}

impl<'a> Series<'a> {
    /// Of two copies of an event the later revision counts.
    pub fn add(&mut self, event: Event<'a>) {
        let position = *self.positions.entry(event.replaces.as_ref().map(When::instant)).or_insert(self.events.len());
        match self.events.get_mut(position) {
            Some(other) if other.sequence <= event.sequence => *other = event,
            Some(_) => {}
            None => self.events.push(event),
        }
    }

    pub fn occurrences(&self, until: Timestamp, notes: &mut Vec<String>) -> Result<Vec<Occurrence>> {
        let main = self.events.iter().find(|event| event.replaces.is_none());
        let mut stand_ins: Vec<(&Event<'_>, When)> =
            self.events.iter().filter_map(|e| Some((e, e.replaces.clone()?))).collect();
        let mut found = Vec::new();
        if let Some(main) = main {
            if !main.counts(notes) {
                return Ok(found);
            }
            let recurrences = main.recurrences(until, notes)?;
            let recurs = recurrences.is_some();
            let mut named = Named::new(stand_ins.iter().map(|(_, due)| due));
            for (start, length) in recurrences.unwrap_or_else(|| vec![(main.start.clone(), main.length)]) {
                match named.take(&start) {
                    // As the series writes it, so that the freeze keeps its name.
                    Some(position) => stand_ins[position].1 = start,
                    None => found.push(main.occurrence(&start, length, recurs.then_some(&start), &main.summary)?),
                }
            }
        }
        for (event, due) in stand_ins.iter().filter(|(event, _)| event.start.instant() <= until) {
            if event.counts(notes) {
                found.push(event.occurrence(&event.start, event.length, Some(due), &main.unwrap_or(event).summary)?);
            }
        }
        Ok(found)
    }
}
