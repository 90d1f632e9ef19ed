//! From sources to indexes, and from a reply to its calls.

use std::ffi::{CString, c_char};

use serde_json::json;
use tokensieve::{ChatFormat, Constraint, Index, Limits, StructuralTag, Vocabulary};
use tokensieve::{ToolCall, Tools, ToolsOptions};

use crate::boundary::{Result, free, given, handle, or, slice, string};
use crate::vocabulary::TsVocabulary;

const LIMITS: &Limits = &Limits::DEFAULT;

/// A constraint joined to a vocabulary. It caches masks, so keep it for equal requests.
pub struct TsIndex(pub(crate) Index);

/// The replies of a model that may call some tools.
pub struct TsTools(Tools);

/// Compiles a `source` of the `kind` "json_schema", "regex", "lark", "gbnf" or "structural_tag".
/// One that cannot be enforced is refused, with its location and the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_compile(
    vocab: Option<&TsVocabulary>,
    kind: *const c_char,
    source: *const c_char,
) -> *mut TsIndex {
    handle(|| unsafe { Ok(TsIndex(compile(&given(vocab)?.0, string(kind)?, string(source)?)?)) })
}

/// Compiles the replies of `tools`.
#[unsafe(no_mangle)]
pub extern "C" fn ts_compile_tools(
    vocab: Option<&TsVocabulary>,
    tools: Option<&TsTools>,
) -> *mut TsIndex {
    handle(|| Ok(TsIndex(Index::new(given(tools)?.0.constraint(), &given(vocab)?.0, LIMITS)?)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_index_free(index: *mut TsIndex) {
    unsafe { free(index) }
}

/// Reads the JSON text of a list of tools, or of a `request` that holds them and perhaps their
/// choice. `format` is the name of a chat format, such as "hermes", or the JSON text of one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_tools_new(
    request: *const c_char,
    format: *const c_char,
) -> *mut TsTools {
    handle(|| {
        let (request, format) = unsafe { (string(request)?, string(format)?) };
        let format =
            if format.contains('{') { ChatFormat::from_json(format) } else { format.parse() };
        let options = ToolsOptions { format: format?, ..ToolsOptions::default() };
        Ok(TsTools(Tools::from_json(request, &options, LIMITS)?))
    })
}

/// Reads a reply, in which each special token is written as its name. The result, for
/// `ts_string_free`, is a JSON object with "reasoning", "content" and "calls". A call has a "name",
/// an "id" that may be null, and the JSON text of its "arguments".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_tools_read(
    tools: Option<&TsTools>,
    reply: *const c_char,
    length: usize,
) -> *mut c_char {
    or(std::ptr::null_mut(), || {
        let text = str::from_utf8(unsafe { slice(reply.cast(), length) }?)?;
        let reply = given(tools)?.0.read(text)?.ok_or("the reply does not match the tools")?;
        let call = |it: &ToolCall| json!({"name": it.name, "id": it.id, "arguments": it.arguments});
        let calls = Vec::from_iter(reply.calls.iter().map(call));
        let json = json!({"reasoning": reply.reasoning, "content": reply.content, "calls": calls});
        Ok(CString::new(json.to_string())?.into_raw())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_tools_free(tools: *mut TsTools) {
    unsafe { free(tools) }
}

pub fn compile(vocab: &Vocabulary, kind: &str, source: &str) -> Result<Index> {
    let constraint = match kind {
        "json_schema" => Constraint::json_schema(source, &Default::default(), LIMITS)?,
        "regex" => Constraint::regex(source, LIMITS)?,
        "lark" => Constraint::lark(source, &Default::default(), LIMITS)?,
        "gbnf" => Constraint::gbnf(source, "root", LIMITS)?,
        "structural_tag" => StructuralTag::new(source, &Default::default(), LIMITS)?
            .for_vocabulary(vocab, LIMITS)?,
        _ => {
            let kinds = "json_schema, regex, lark, gbnf or structural_tag";
            return Err(format!("the kind must be {kinds}, not {kind:.40}").into());
        }
    };
    Ok(Index::new(&constraint, vocab, LIMITS)?)
}
