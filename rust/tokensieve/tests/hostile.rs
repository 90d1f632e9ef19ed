//! Sources that multiply their size are refused soon after the budget is passed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tokensieve::{Constraint, Error, Index, LarkOptions, Limits, SchemaOptions, Vocabulary};
use tokensieve_limits::meter::{compiling, spent};

const WORK: usize = 500_000;
const LIMITS: &Limits = &Limits { compile_work: WORK, ..Limits::DEFAULT };

thread_local!(static HELD_AND_PEAK: Cell<(isize, isize)> = const { Cell::new((0, 0)) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (held, peak) = HELD_AND_PEAK.get();
        HELD_AND_PEAK.set((held + layout.size() as isize, peak.max(held)));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let (held, peak) = HELD_AND_PEAK.get();
        HELD_AND_PEAK.set((held - layout.size() as isize, peak));
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Writes out each `«count:text»`, in which `§` is the round, `¶` the next, and `¤` a letter.
fn expanded(source: &str) -> String {
    let Some((before, rest)) = source.rsplit_once('«') else { return source.to_owned() };
    let ((count, text), after) =
        rest.split_once('»').map(|(run, after)| (run.split_once(':').unwrap(), after)).unwrap();
    let rounds = (0..count.parse().unwrap()).map(|n: u32| {
        let letter = char::from_u32(0x4E00 + 2 * n % 20_000).unwrap().to_string();
        text.replace('§', &n.to_string()).replace('¶', &(n + 1).to_string()).replace('¤', &letter)
    });
    expanded(&format!("{before}{}{after}", String::from_iter(rounds)))
}

fn are_refused(read: impl Fn(&str) -> Result<Constraint, Error>, sources: &[&str]) {
    let vocab = Vocabulary::new((0..=255).map(|byte| [byte]), &[0]).unwrap();
    for short in sources {
        let (source, before) = (expanded(short), spent());
        HELD_AND_PEAK.set((0, 0));
        let compile = || Index::new(&read(&source)?, &vocab, LIMITS);
        let outcome = LIMITS.apply(|| compiling(0, compile)).unwrap_or_else(|it| Err(it.into()));
        assert!(matches!(outcome, Err(Error::Constraint { is_limit: true, .. })), "{short}");
        let (work, bytes) = ((spent() - before) as usize, HELD_AND_PEAK.get().1 as usize);
        assert!(work < 4 * WORK && bytes < 20 * WORK, "{work} and {bytes} for {short}");
    }
}

#[test]
fn patterns() {
    are_refused(
        |source| Constraint::regex(source, LIMITS),
        &[
            r"[«9000:\p{L}»]",
            r"«4000:[\w¤]|»a",
            r"(?i)«4000:[ -¤]»",
            "«9000:[^¤]»",
            "«2000:(»«4000:a§|»«2000:|§)»",
            "(?=.*a«20:[ab]»c)(?!.*a«20:[abc]»[cd]).*",
        ],
    );
}

#[test]
fn schemas() {
    let options = SchemaOptions { unsupported: "warn".parse().unwrap(), ..Default::default() };
    are_refused(
        |source| Constraint::json_schema(source, &options, LIMITS),
        &[
            r#"{"pattern": "a[ab]{13}$"}"#,
            r#"{"type": "string", "allOf": [«20:{"not": {"pattern": "¤.{6}§"}},» true]}"#,
            r#"{"properties": {"«20000:k»": {"allOf": [«9000:1,» 1]}}}"#,
            r##"{"$ref": "#/a", "$id": "«20000:k»/", "allOf": [«2000:{"$id": "§"},» true]}"##,
            r#"{"anyOf": [«10:{"patternProperties": {"§": false}},» {"required": ["k"],
                "properties": {«2000:"§": true,» "k": true}}], "unevaluatedProperties": false}"#,
            r#"{"anyOf": [«10:{"contains": {"const": §}},» «60:{"prefixItems": [{"const": §}]},»
                false], "unevaluatedItems": false}"#,
            r#"{«400:"anyOf": [{"properties": {"§": true}}, {»«400:}]», "unevaluatedProperties": false}"#,
            r#"{"patternProperties": {«60:"^§": true,» "k": true}, "unevaluatedProperties": false,
                "anyOf": [{"properties": {"«50000:k»": true}}, {"required": ["a"]}]}"#,
            r#"{"type": "object", "allOf": [«14:{"oneOf": [{"required": ["a§"]},
                {"required": ["b§", "a¶"]}]},» {"maxProperties": 13}]}"#,
            r#"{"type": "number", "oneOf": [«200:{"multipleOf": 1§7},» true]}"#,
            r#"{"type": "number", "minimum": 1«9000:7», "maximum": 2«9000:7»,
                "anyOf": [«200:{"multipleOf": 1§7},» false]}"#,
            r#"{"enum": [«4:1.«9000:0»1,» «600:1.0000000000000000000§1,» 1]}"#,
        ],
    );
}

#[test]
fn grammars() {
    let imports = Vec::from_iter((0..8).flat_map(|n| {
        let text = format!("%import a{0}.x -> a\n%import b{0}.x -> b\nx: a b", n + 1);
        ["a", "b"].map(|side| (format!("{side}{n}"), text.clone()))
    }));
    let mut options = LarkOptions { imports, ..LarkOptions::default() };
    options.imports.extend(["a8", "b8"].map(|name| (name.into(), expanded("x: «9000:x »"))));
    are_refused(
        |source| Constraint::lark(source, &options, LIMITS),
        &[
            "%import a0.x\nstart: x",
            "start: «9000:t»{start}\n«9000:t»{x}: «9000:t»{«9000:t»{x}}",
            "start: A\nA: /«1500:[a-z]*?§»|b/",
            "start: A0\n«4000:A§: A¶\n»A4000: \"a\"\n«200:%ignore A§ A§\n»",
        ],
    );
    are_refused(
        |source| Constraint::gbnf(source, "root", LIMITS),
        &[
            "root ::= «4000:<[0-4095]> »",
            "root ::= «4000:!<[0-4095]>* »",
            "root ::= \"a\"\n«30000:r» ::= \"a\"«30000:?»",
            "root ::= «9000:\"¤\" | »[a-z]",
        ],
    );
}
