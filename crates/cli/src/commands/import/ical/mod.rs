//! Each event of an iCalendar file (RFC 5545) becomes a `ChangeFreeze`, and so does each occurrence of one that recurs.

mod events;
mod lines;
mod times;
mod zones;

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use freeze_core::PolicyKind;
use freeze_core::time::{HORIZON, shift};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use self::events::{Event, Occurrence, Series};
use self::times::Times;
use super::{Imported, Options};
use crate::args::Globals;
use crate::clock::{Clock, Moment};
use crate::manifest::{self, EVERY_CHANGE, Manifest, fingerprint, slug};
use crate::output::count;
use crate::selector;

/// More than this is a schedule, or someone's whole diary.
const MOST_FREEZES: usize = 5_000;

pub fn is_calendar(name: &str, bytes: &[u8]) -> bool {
    // Looking only at the ASCII letters passes over a byte order mark, and over the zeros of UTF-16.
    let letters = bytes.iter().take(200).filter(|byte| byte.is_ascii_graphic()).map(u8::to_ascii_uppercase);
    letters.take(6).eq(*b"BEGIN:") || name.to_lowercase().ends_with(".ics")
}

pub fn import(
    files: &[(String, Vec<u8>)],
    options: &Options,
    globals: &Globals,
    imported: &mut Imported,
) -> Result<()> {
    let namespace = globals.namespace.as_deref();
    let target = options.selector.clone().or_else(|| namespace.map(selector::only));
    let target =
        target.context("say what the calendar's events freeze: namespaces by label with -l, or one with -n")?;
    let actions = if options.actions.is_empty() { &EVERY_CHANGE } else { &options.actions[..] };
    let (since, until) = bounds(options, globals)?;

    let calendars = files.iter().map(|(name, bytes)| lines::parse(name, bytes)).collect::<Result<Vec<_>>>()?;
    let (steps, mut readers) = (Cell::new(0), Vec::new());
    for calendar in calendars.iter().flatten() {
        let own = calendar.get("X-WR-TIMEZONE").and_then(|zone| zones::find(&zone.text(), calendar));
        let zone = globals.timezone.clone().or(own);
        readers.push((
            zone.is_none(),
            Times::new(calendar, zone.unwrap_or(TimeZone::UTC), globals.timezone.is_some(), &steps),
        ));
    }
    let mut all: BTreeMap<String, Series<'_>> = BTreeMap::new();
    for (is_guess, times) in &readers {
        let mut floats = false;
        for component in times.calendar.children.iter().filter(|child| child.name != "VTIMEZONE") {
            match Event::read(component, times)? {
                Ok(event) => {
                    floats |= event.floats();
                    all.entry(event.uid.clone()).or_default().add(event);
                }
                Err(why) => imported.notes.push(format!("{}: left out, as {why}", component.place)),
            }
        }
        if floats && *is_guess {
            let place = &times.calendar.place;
            imported
                .notes
                .push(format!("{place}: days, and times with no zone, are placed in UTC; give --timezone for another"));
        }
    }

    let (mut occurrences, mut past) = (Vec::new(), 0);
    for (uid, series) in &all {
        let (over, coming): (Vec<_>, Vec<_>) =
            series.occurrences(until, &mut imported.notes)?.into_iter().partition(|o| o.end <= since);
        past += over.len();
        occurrences.extend(coming.into_iter().map(|occurrence| (name(uid, &occurrence), occurrence)));
        if let Some((_, last)) = occurrences.get(MOST_FREEZES) {
            bail!(
                "{}: this makes more than {MOST_FREEZES} freezes; give an earlier --until, or use a MaintenanceWindow",
                last.place
            );
        }
    }
    occurrences.sort_by(|(a, first), (b, second)| (first.start, a).cmp(&(second.start, b)));
    if past > 0 {
        imported
            .notes
            .push(format!("left out {} that ended before {since:.0}; --since keeps them", count(past, "event")));
    } else if all.is_empty() {
        imported.notes.push("the calendar has no events".to_owned());
    }
    for (name, Occurrence { start, end, summary, place, .. }) in occurrences {
        let message = Some(summary.as_str()).filter(|summary| !summary.is_empty());
        let spec = manifest::freeze_spec([start, end], &target, actions, message);
        imported.add(Manifest::new(PolicyKind::ChangeFreeze, namespace, &name, spec), |_| place.clone())?;
    }
    Ok(())
}

/// Not in this computer's zone, so that the same command prints the same everywhere.
fn bounds(options: &Options, globals: &Globals) -> Result<(Timestamp, Timestamp)> {
    let clock = Clock { zone: globals.timezone.clone().unwrap_or(TimeZone::UTC), now: Timestamp::now() };
    let until = match options.until {
        Some(Moment::Day(day)) => shift(Moment::Day(day.tomorrow()?).place(&clock)?, SignedDuration::from_secs(-1)),
        Some(moment) => moment.place(&clock)?,
        None => shift(clock.now, HORIZON),
    };
    Ok((clock.moved_to(options.since)?.now, until))
}

/// It stays the same when the event is moved, so that applying a new export moves the freeze instead of adding one.
fn name(uid: &str, occurrence: &Occurrence) -> String {
    let title =
        Some(slug(&occurrence.title, 36)).filter(|title| !title.is_empty()).unwrap_or_else(|| "event".to_owned());
    [Some(title), occurrence.label.clone(), Some(fingerprint(uid))].into_iter().flatten().collect::<Vec<_>>().join("-")
}
