//! Dates, times and durations (RFC 3339).

const HOUR: &str = "(?:[01][0-9]|2[0-3])";
const SIXTY: &str = "[0-5][0-9]";
const FRACTION: &str = r"(?:\.[0-9]+)?";
const MINUTES_PER_DAY: u32 = 24 * 60;

/// Leaves out the year 0, which most date libraries cannot read.
pub(super) fn date() -> String {
    format!("(?!0000){}", date_hull())
}

pub(super) fn date_hull() -> String {
    let fourth = "(?:0[48]|[2468][048]|[13579][26])";
    let leap_year = format!("(?:[0-9]{{2}}{fourth}|(?:{fourth}|00)00)");
    let day = [
        "(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])",
        "(?:0[13-9]|1[0-2])-(?:29|30)",
        "(?:0[13578]|1[02])-31",
    ];
    format!("(?:[0-9]{{4}}-(?:{})|{leap_year}-02-29)", day.join("|"))
}

/// A leap second falls in the last minute of the UTC day, which ties the offset to the time.
/// Each offset costs states, so only whole and half hours are covered.
pub(super) fn time() -> String {
    let clock = |minutes: u32| format!("{:02}:{:02}", minutes / 60, minutes % 60);
    let leap_seconds = (0..MINUTES_PER_DAY).step_by(30).map(|ahead| {
        let local = clock((ahead + MINUTES_PER_DAY - 1) % MINUTES_PER_DAY);
        let behind = clock((MINUTES_PER_DAY - ahead) % MINUTES_PER_DAY);
        let zulu = if ahead == 0 { "|[Zz]" } else { "" };
        format!(r"|{local}:60{FRACTION}(?:\+{}|-{behind}{zulu})", clock(ahead))
    });
    format!("(?:{}{})", time_with(SIXTY), leap_seconds.collect::<String>())
}

pub(super) fn time_hull() -> String {
    time_with(&format!("(?:{SIXTY}|60)"))
}

fn time_with(second: &str) -> String {
    format!("{HOUR}:{SIXTY}:{second}{FRACTION}(?:[Zz]|[+-]{HOUR}:{SIXTY})")
}

pub(super) fn date_time() -> String {
    format!("{}[Tt]{}", date(), time())
}

pub(super) fn date_time_hull() -> String {
    format!("{}[Tt]{}", date_hull(), time_hull())
}

pub(super) fn duration() -> String {
    // Any run of adjacent units.
    let run = |[large, middle, small]: [char; 3]| {
        let from_middle = format!("[0-9]+{middle}(?:[0-9]+{small})?");
        format!("(?:[0-9]+{large}(?:{from_middle})?|{from_middle}|[0-9]+{small})")
    };
    let (date, time) = (run(['Y', 'M', 'D']), run(['H', 'M', 'S']));
    format!("P(?:{date}(?:T{time})?|T{time}|[0-9]+W)")
}
