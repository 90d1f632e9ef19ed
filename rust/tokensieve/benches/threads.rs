//! Masks a second on one index, for one thread and for several.
//!
//! `cargo bench -p tokensieve --bench threads -- VOCAB.tiktoken [THREADS]`

use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tokensieve::*;

const SQL: &str = "start: statement [\";\"]\n%import sql.statement\n%ignore /[ \\t\\r\\n]+/";
const SQL_RULES: &str = include_str!("../../../python/tokensieve/grammars/sql.lark");
const QUERY: &str = "SELECT s.name, COUNT(*) AS shows, AVG(c.attendance) FROM singer AS s \
    JOIN concert AS c ON s.id = c.singer_id WHERE s.country = 'France' AND c.year BETWEEN 2010 \
    AND 2020 GROUP BY s.name HAVING COUNT(*) > 2 ORDER BY shows DESC LIMIT 10";
const SCHEMA: &str = r#"{"type": "object", "required": ["id", "placed", "items"], "properties": {
    "id": {"type": "string", "pattern": "^[A-Z]{3}-[0-9]{4}$"},
    "placed": {"type": "string", "format": "date-time"},
    "status": {"enum": ["open", "paid", "shipped"]},
    "items": {"type": "array", "items": {"type": "object", "properties": {
        "name": {"type": "string", "maxLength": 80}, "note": {"type": "string"},
        "count": {"type": "integer", "minimum": 1}, "price": {"type": "number"}}}}}}"#;
const ORDER: &str = concat!(
    r#"{"id": "ABC-2041", "placed": "2024-05-17T09:30:00Z", "status": "paid", "items": [{"name": "#,
    r#""Walnut desk lamp", "note": "Leave it with the porter", "count": 2, "price": 49.5}]}"#
);
/// The sequences of one round, which are also the rows of a batch.
const SEQUENCES: usize = 512;

/// One way to take all the sequences along `tokens` on so many threads, and the time it took.
type Schedule = fn(&Index, &[TokenId], usize) -> Duration;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let path = arguments.next().ok_or("expected the path of a tiktoken file")?;
    let threads = arguments.next().map_or(Ok(2), |count| count.parse())?;
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("RAYON_NUM_THREADS", format!("{threads}")) };
    let mut tokens =
        Tokens::from_tiktoken(std::io::BufReader::new(std::fs::File::open(path)?), &[])?;
    tokens.eos.push(tokens.bytes.len() as u32);
    tokens.bytes.push(b"<end>".into());
    let (vocab, limits) = (Vocabulary::try_from(tokens)?, &Limits::default());
    let json = Constraint::json_schema(SCHEMA, &SchemaOptions::default(), limits)?;
    let imports = vec![("sql".to_owned(), SQL_RULES.to_owned())];
    let options = LarkOptions { lexer: Lexer::Exact, imports, ..LarkOptions::default() };
    let sql = Constraint::lark(SQL, &options, limits)?;
    let schedules: [(_, Schedule); 4] =
        [("handed over", handed), ("forks", forks), ("hopping", hopping), ("batch", batch)];
    println!(
        "{:24}{:>12}{:>12}  ratio",
        "masks a second",
        "1 thread",
        format!("{threads} threads")
    );
    for (name, constraint, text) in [("JSON", json, ORDER), ("SQL", sql, QUERY)] {
        let compile = || Index::new(&constraint, &vocab, limits).unwrap();
        let tokens = start(&compile()).spell(text.as_bytes(), Vec::new())?;
        for ((how, schedule), is_warm) in
            schedules.into_iter().flat_map(|it| [(it, true), (it, false)])
        {
            // The two take turns, so that both meet the same state of the host.
            let (shared, began, mut pairs) = ([compile(), compile()], Instant::now(), Vec::new());
            while began.elapsed() < Duration::from_secs(4) {
                pairs.push([(0, 1), (1, threads)].map(|(at, threads)| {
                    let index = if is_warm { shared[at].clone() } else { compile() };
                    let time = schedule(&index, &tokens, threads);
                    (SEQUENCES * tokens.len()) as f64 / time.as_secs_f64()
                }));
            }
            pairs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
            let [one, all] = pairs[pairs.len() / 2];
            let case = format!("{name}, {how}, {}", if is_warm { "warm" } else { "cold" });
            println!("{case:24}{one:12.0}{all:12.0}{:7.2}", all / one);
        }
    }
    Ok(())
}

fn start(index: &Index) -> Matcher {
    index.matcher(MatcherOptions::default()).unwrap()
}

/// Each thread takes its share of the matchers `stride` steps on, and then hands it to the next.
fn relay(matchers: Vec<Matcher>, tokens: &[TokenId], stride: usize, threads: usize) -> Duration {
    let (vocab, mut matchers) = (matchers[0].index().vocab().clone(), matchers);
    let shares: Vec<_> = matchers.chunks_mut(SEQUENCES.div_ceil(threads)).map(Mutex::new).collect();
    let (barrier, began) = (Barrier::new(shares.len()), Instant::now());
    let worker = |number: usize| {
        let mut mask = vocab.new_mask();
        for (round, tokens) in tokens.chunks(stride).enumerate() {
            for matcher in shares[(number + round) % shares.len()].lock().unwrap().iter_mut() {
                for &token in tokens {
                    matcher.fill_mask(&mut mask).unwrap();
                    assert!(matcher.advance(token).unwrap());
                }
            }
            barrier.wait();
        }
    };
    thread::scope(|scope| (0..shares.len()).for_each(|n| _ = scope.spawn(move || worker(n))));
    began.elapsed()
}

/// Matchers are made on this thread, and each is stepped on one other.
fn handed(index: &Index, tokens: &[TokenId], threads: usize) -> Duration {
    relay((0..SEQUENCES).map(|_| start(index)).collect(), tokens, tokens.len(), threads)
}

/// The same for the forks of one matcher.
fn forks(index: &Index, tokens: &[TokenId], threads: usize) -> Duration {
    let mut parent = start(index);
    assert!(parent.advance(tokens[0]).unwrap());
    relay(vec![parent; SEQUENCES], &tokens[1..], tokens.len(), threads)
}

/// Each matcher is on another thread at every step.
fn hopping(index: &Index, tokens: &[TokenId], threads: usize) -> Duration {
    relay((0..SEQUENCES).map(|_| start(index)).collect(), tokens, 1, threads)
}

/// This thread advances every row between calls of `fill_masks`, which alone are timed.
fn batch(index: &Index, tokens: &[TokenId], threads: usize) -> Duration {
    let mut matchers: Vec<_> = (0..SEQUENCES).map(|_| start(index)).collect();
    let (mut masks, mut time) = (vec![index.vocab().new_mask(); SEQUENCES], Duration::ZERO);
    for &token in tokens {
        let rows = matchers.iter().zip(&mut masks).map(|(it, mask)| (Some(it), &mut mask[..]));
        let began = Instant::now();
        match threads {
            1 => rows.for_each(|(matcher, mask)| matcher.unwrap().fill_mask(mask).unwrap()),
            _ => fill_masks(&mut rows.collect::<Vec<_>>()).unwrap(),
        }
        time += began.elapsed();
        matchers.iter_mut().for_each(|matcher| assert!(matcher.advance(token).unwrap()));
    }
    time
}
