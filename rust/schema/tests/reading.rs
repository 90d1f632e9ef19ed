//! Refusals, warnings, order and size: what reading does besides deciding validity.

mod common;

use serde_json::{Value, json};
use tokensieve_schema::{ErrorKind, Node, ReadOptions, Schema, SchemaError, Term};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";

fn read(text: impl ToString) -> Result<Schema, SchemaError> {
    Schema::read(&text.to_string(), &ReadOptions::default())
}

fn read_dropping(schema: &Value) -> Result<Schema, SchemaError> {
    let options = ReadOptions { drop_unsupported: true, ..ReadOptions::default() };
    Schema::read(&schema.to_string(), &options)
}

fn accepts(schema: &Schema, value: &Value) -> bool {
    common::holds(&schema.terms, schema.root, value)
}

fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(128 << 10).spawn(work).unwrap().join().unwrap();
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.to_owned(), close.repeat(depth)].concat()
}

#[test]
fn malformed_keywords_are_refused_at_their_pointer() {
    let cases = [
        (json!(3), ""),
        (json!({"type": "text"}), "/type"),
        (json!({"type": ["null", 7]}), "/type/1"),
        (json!({"enum": "a"}), "/enum"),
        (json!({"minimum": "1"}), "/minimum"),
        (json!({"exclusiveMaximum": null}), "/exclusiveMaximum"),
        (json!({"multipleOf": 0}), "/multipleOf"),
        (json!({"multipleOf": -2}), "/multipleOf"),
        (json!({"maxLength": 1.5}), "/maxLength"),
        (json!({"minItems": -1}), "/minItems"),
        (json!({"pattern": "("}), "/pattern"),
        (json!({"pattern": "(a)\\1"}), "/pattern"),
        (json!({"format": 1}), "/format"),
        (json!({"required": true}), "/required"),
        (json!({"required": ["a", 1]}), "/required/1"),
        (json!({"properties": []}), "/properties"),
        (json!({"properties": {"a/~b": "string"}}), "/properties/a~1~0b"),
        (json!({"patternProperties": {"[": {}}}), "/patternProperties/["),
        (json!({"dependentRequired": {"a": {}}}), "/dependentRequired/a"),
        (json!({"dependentSchemas": {"a": []}}), "/dependentSchemas/a"),
        (json!({"anyOf": [{}, {"uniqueItems": 1}]}), "/anyOf/1/uniqueItems"),
        (json!({"contains": {}, "maxContains": "2"}), "/maxContains"),
        (json!({"$ref": 1}), "/$ref"),
        (json!({"$ref": "#/x/0", "x": [{"not": 0}]}), "/x/0/not"),
        (json!({"$schema": "http://json-schema.org/draft-03/schema#"}), "/$schema"),
    ];
    for (schema, pointer) in cases {
        let error = read(&schema).unwrap_err();
        assert_eq!((error.pointer.as_str(), error.is_limit()), (pointer, false), "{schema}");
    }
}

#[test]
fn references_that_lead_nowhere_are_refused_even_when_dropping() {
    let targets =
        ["#/$defs/b", "#b", "#/list/01", "#/list/2", "b.json", "urn:x:y", "http://[", "#/%ff"];
    for target in targets {
        let schema = json!({"items": {"$ref": target}, "list": [{}, {}]});
        assert_eq!(read_dropping(&schema).unwrap_err().pointer, "/items/$ref", "{target}");
    }
    let unknown = read(json!({"$ref": "http://json-schema.org/draft-05/schema"})).unwrap_err();
    assert!(matches!(unknown.kind, ErrorKind::UnknownResource(_)));
}

#[test]
fn only_what_the_root_reaches_is_read() {
    let schema = read(json!({"$defs": {"a": {"$ref": "#/no", "type": 1}}, "then": 3})).unwrap();
    assert_eq!(schema.root, Term::TRUE);
}

#[test]
fn cycles_that_read_nothing_are_refused() {
    let back = json!({"$ref": "#"});
    let cycles = [
        back.clone(),
        json!({"anyOf": [{"type": "null"}, back]}),
        json!({"not": back}),
        json!({"if": back, "then": false}),
        json!({"dependentSchemas": {"a": back}}),
        json!({"allOf": [back], "unevaluatedItems": false}),
        json!({"items": {"$ref": "#/a"}, "a": {"$ref": "#/b"}, "b": {"allOf": [{"$ref": "#/a"}]}}),
    ];
    for schema in cycles {
        assert!(matches!(read(&schema).unwrap_err().kind, ErrorKind::Cycle), "{schema}");
    }
}

#[test]
fn faults_in_a_resource_name_it() {
    let read_with = |text: &str| {
        let resources = vec![("urn:shop:part".to_owned(), text.to_owned())];
        let options = ReadOptions { resources, ..ReadOptions::default() };
        Schema::read(r#"{"$ref": "urn:shop:part"}"#, &options).unwrap_err().pointer
    };
    assert_eq!(read_with(r#"{"minItems": "x"}"#), "urn:shop:part#/minItems");
    assert_eq!(read_with("{"), "urn:shop:part#");
}

#[test]
fn text_is_read_as_people_save_it() {
    let schema = read("\u{feff}{\r\n\t\"type\": \"null\"\r\n}\r\n").unwrap();
    assert!(accepts(&schema, &json!(null)) && !accepts(&schema, &json!(1)));
    assert!(read("{\n  \"a\": ,\n}").unwrap_err().to_string().ends_with("line 2 column 8"));
    for text in ["", "{} {}", r#"{"const": "\ud800"}"#, r#"{"\udc00": 1}"#, r#"{"const": NaN}"#] {
        assert!(matches!(read(text).unwrap_err().kind, ErrorKind::Syntax(_)), "{text}");
    }
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    for padding in [0, 40] {
        let others: String = (0..padding).map(|index| format!(r#""x-{index}": 0, "#)).collect();
        let schema = read(format!(r#"{{"type": "null", {others} "type": "array"}}"#)).unwrap();
        assert!(accepts(&schema, &json!([])) && !accepts(&schema, &json!(null)));
        assert!(schema.warnings[0].contains("repeated"));
    }
}

#[test]
fn the_key_that_serde_json_reserves_is_an_ordinary_key() {
    let key = "$serde_json::private::Number";
    let schema = read(format!(r#"{{"const": {{"{key}": "1"}}}}"#)).unwrap();
    assert!(accepts(&schema, &json!({key: "1"})) && !accepts(&schema, &json!(1)));
}

#[test]
fn warnings_say_what_is_not_enforced() {
    let unique = json!({"items": {"$ref": "#/set"}});
    let cases = [
        (json!({"maxlength": 3}), "did you mean `maxLength`? (at /maxlength)"),
        (json!({"min_items": 3}), "`minItems`"),
        (json!({"requried": []}), "`required`"),
        (json!({"additonalProperties": false}), "`additionalProperties`"),
        (json!({"ref": "#"}), "`$ref`"),
        (json!({"format": "colour"}), "unknown format `colour`"),
        (json!({"$schema": DRAFT_4, "const": 1}), "draft 4 does not have it"),
        (json!({"$schema": DRAFT_4, "$ref": "#/a", "a": {}, "type": "null"}), "beside `$ref`"),
        (json!({"$schema": "urn:our:dialect"}), "unknown meta-schema"),
        (json!({"prefixItems": [{}], "additionalItems": false}), "use `items`"),
        (json!({"not": unique, "set": {"uniqueItems": true}}), "repeats an item"),
    ];
    for (schema, expected) in cases {
        let warnings = read(&schema).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{schema}: {warnings:?}");
    }
    let quiet = json!({"title": "", "note": 1, "x-type": 1, "$comment": "", "not": {"const": 1},
        "uniqueItems": true, "readOnly": true, "deprecated": true, "$anchor": "a", "example": 1});
    assert_eq!(read(quiet).unwrap().warnings, [""; 0]);
}

#[test]
fn dropping_loses_one_keyword_and_lists_it() {
    let schema = json!({"items": {"pattern": "(a)\\1", "maxLength": 2}, "not": 5, "minItems": 1});
    let schema = read_dropping(&schema).unwrap();
    assert!(accepts(&schema, &json!(["zz"])));
    assert!(!accepts(&schema, &json!(["zzz"])) && !accepts(&schema, &json!([])));
    assert!(schema.warnings[0].starts_with("`pattern` is dropped"));
    assert!(schema.warnings[0].ends_with("(at /items/pattern)"));
    assert!(schema.warnings[1].starts_with("`not` is dropped"));
}

#[test]
fn properties_keep_the_order_of_first_mention() {
    let declaring = |name: &str| json!({"properties": {name: true}});
    let schema =
        json!({"allOf": [declaring("z"), declaring("b")], "properties": {"m": {}, "b": {}}});
    let Schema { terms, root, .. } = read(schema).unwrap();
    let Node::And(parts) = &terms[root] else { panic!("a conjunction") };
    let key = |&part: &Term| match terms[part] {
        Node::Member(key, _) => terms.words.text(key),
        _ => "",
    };
    assert_eq!(parts.iter().map(key).collect::<Vec<_>>(), ["z", "b", "m"]);
}

#[test]
fn terms_know_their_subschema() {
    let schema = read(json!({"items": {"type": "null"}})).unwrap();
    let Node::Items { value, .. } = schema.terms[schema.root] else { panic!("one assertion") };
    assert_eq!(schema.pointer(schema.root).as_deref(), Some(""));
    assert_eq!(schema.pointer(value).as_deref(), Some("/items"));
    assert_eq!(schema.pointer(Term::FALSE), None);
}

#[test]
fn nesting_works_up_to_its_limit_on_a_small_stack() {
    on_small_stack(|| {
        let shapes =
            [(r#"{"properties":{"a":"#, "}}"), (r#"{"not":"#, "}"), (r#"{"anyOf":["#, "]}")];
        for (open, close) in shapes {
            assert!(read(nested(open, "{}", close, 4096)).is_ok());
            assert!(read(nested(open, "{}", close, 4097)).unwrap_err().is_limit());
            let error = read(nested(open, "{}", close, 100_000)).unwrap_err();
            assert!(error.is_limit() && error.to_string().len() < 1000);
        }
        for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
            let constant = |depth| format!(r#"{{"const":{}}}"#, nested(open, "1", close, depth));
            assert!(read(constant(4096)).is_ok());
            assert!(read(constant(12_000)).unwrap_err().is_limit());
        }
    });
}

#[test]
fn reference_chains_take_no_stack() {
    on_small_stack(|| {
        let links: String =
            (1..=100_000).map(|next| format!(r##"{{"$ref":"#/a/{next}"}},"##)).collect();
        let chain =
            |end| format!(r##"{{"$ref":"#/a/0","a":[{links}{end}],"unevaluatedItems":false}}"##);
        assert!(read(chain("true")).is_ok());
        assert!(matches!(read(chain(r##"{"$ref":"#"}"##)).unwrap_err().kind, ErrorKind::Cycle));
    });
}

#[test]
fn sizes_beyond_a_limit_are_refused() {
    let patterns: Vec<_> =
        (0..11).map(|n| json!({"patternProperties": {n.to_string(): false}})).collect();
    assert!(
        read(json!({"anyOf": patterns, "unevaluatedProperties": false})).unwrap_err().is_limit()
    );
    assert!(read(json!({"minLength": 1u64 << 32})).unwrap_err().is_limit());
    assert!(read(" ".repeat((64 << 20) + 1)).unwrap_err().is_limit());
}

#[test]
fn exponentially_many_dynamic_scopes_are_refused() {
    let levels = 40;
    let mut defs = serde_json::Map::new();
    for level in 0..levels {
        let (name, next) = (format!("n{level}"), level + 1);
        for side in ["a", "b"] {
            let resource = json!({"$id": format!("{side}{level}"), "$dynamicAnchor": name,
                "items": {"$dynamicRef": format!("#{name}")},
                "anyOf": [{"$ref": format!("a{next}")}, {"$ref": format!("b{next}")}]});
            defs.insert(format!("{side}{level}"), resource);
        }
    }
    defs.extend(
        ["a", "b"].map(|side| (side.to_owned(), json!({"$id": format!("{side}{levels}")}))),
    );
    let schema = json!({"$ref": "a0", "$defs": defs});
    assert!(tokensieve_limits::meter::compiling(0, || read(schema).is_ok()).is_err());
}

#[test]
fn messages_stay_short() {
    let long = "é".repeat(5000);
    let schemas =
        [json!({"type": long}), json!({"$ref": long}), json!({"pattern": format!("({long}")})];
    for schema in schemas {
        assert!(read(json!({"properties": {&long: schema}})).unwrap_err().to_string().len() < 1000);
    }
}
