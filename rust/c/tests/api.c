/* Every function of libtokensieve, with good and bad arguments. */
#undef NDEBUG
#include <assert.h>
#include <string.h>
#include <tokensieve/llguidance.h>

enum { END, A, B, SPACED_A, LINE, MARK, COUNT };

static const uint32_t EOS = END, SPECIAL = MARK, LENGTHS[] = {3, 1, 1, 2, 1, 3};

static bool failed_with(const char *words) { return strstr(ts_last_error(), words); }

static TsVocabulary *vocabulary(void) {
    TsTokens tokens = {(const uint8_t *)"<e>ab a\n<m>", LENGTHS, COUNT, &EOS, 1, &SPECIAL, 1};
    return ts_vocabulary_new(&tokens);
}

static void vocabularies(void) {
    TsVocabulary *vocab = vocabulary();
    size_t length;
    assert(ts_vocabulary_size(vocab) == COUNT);
    assert(!memcmp(ts_vocabulary_token(vocab, SPACED_A, &length), " a", 2) && length == 2);
    assert(!ts_vocabulary_token(vocab, COUNT, &length) && failed_with("out of range"));
    assert(!ts_vocabulary_new(NULL) && ts_vocabulary_size(NULL) < 0 && failed_with("NULL"));
    assert(!ts_vocabulary_from_gguf("no such file") && failed_with("no such file"));
    assert(!ts_vocabulary_from_tokenizer_json("nor this", &EOS, 1) && failed_with("nor this"));
    ts_vocabulary_free(vocab);
    ts_vocabulary_free(NULL);
}

static void kinds(void) {
    const char *sources[][2] = {
        {"regex", "a"},
        {"lark", "start: \"a\""},
        {"gbnf", "root ::= \"a\""},
        {"structural_tag", "{\"format\": {\"type\": \"const_string\", \"value\": \"a\"}}"},
    };
    TsVocabulary *vocab = vocabulary();
    for (int at = 0; at < 4; at++) {
        TsIndex *index = ts_compile(vocab, sources[at][0], sources[at][1]);
        TsMatcher *matcher = ts_matcher_new(index, 0);
        uint32_t mask;
        assert(ts_matcher_fill_mask(matcher, &mask, 1) == 0 && mask == 1 << A);
        ts_index_free(index);
        ts_matcher_free(matcher);
    }
    assert(!ts_compile(vocab, "json_schema", "{\"type\": 7}") && failed_with("/type"));
    assert(!ts_compile(vocab, "peg", "") && failed_with("peg"));
    assert(!ts_compile(vocab, "regex", "\xff") && !ts_compile(vocab, "regex", NULL));
    ts_vocabulary_free(vocab);
}

static void matchers(void) {
    TsVocabulary *vocab = vocabulary();
    TsIndex *index = ts_compile(vocab, "regex", "a+b");
    assert(!ts_matcher_new(index, 2) && failed_with("too small"));
    TsMatcher *matcher = ts_matcher_new(index, 3);
    ts_index_free(index);
    ts_vocabulary_free(vocab);

    uint32_t masks[4];
    bool legal[3];
    int32_t tokens[] = {A, B, B}, parents[] = {-1, -1, 0}, cycle[] = {0, 0, 0};
    assert(ts_matcher_fill_draft_masks(matcher, tokens, parents, 3, masks, 1, legal) == 0);
    assert(legal[0] && !legal[1] && legal[2] && masks[1] == 1 << B && masks[3] == 1 << END);
    assert(ts_matcher_fill_draft_masks(matcher, tokens, NULL, 3, masks, 1, legal) == 0);
    assert(legal[1] && !legal[2]);
    assert(ts_matcher_fill_draft_masks(matcher, tokens, cycle, 3, masks, 1, legal) < 0);
    assert(ts_matcher_fill_mask(matcher, masks, 0) < 0 && ts_matcher_fill_mask(matcher, NULL, 1) < 0);

    assert(ts_matcher_advance(matcher, B) == 0 && ts_matcher_advance(matcher, COUNT) < 0);
    assert(ts_matcher_advance(matcher, A) == 1 && ts_matcher_closed_by_budget(matcher) == 0);
    assert(ts_matcher_fill_mask(matcher, masks, 1) == 0 && ts_matcher_closed_by_budget(matcher) == 1);
    TsMatcher *fork = ts_matcher_fork(matcher);
    assert(ts_matcher_advance(fork, B) == 1 && ts_matcher_is_complete(fork) == 1);
    assert(ts_matcher_advance(fork, END) == 1 && ts_matcher_is_finished(fork) == 1);
    assert(ts_matcher_is_complete(matcher) == 0 && ts_matcher_rollback(matcher, 2) < 0);
    assert(ts_matcher_rollback(fork, 2) == 0 && ts_matcher_is_complete(fork) == 0);
    ts_matcher_free(fork);
    ts_matcher_free(matcher);
}

static void tools(void) {
    const char *reply = "a[TOOL_CALLS]f[ARGS]{}";
    TsTools *tools = ts_tools_new("[{\"name\": \"f\"}]", "mistral");
    char *read = ts_tools_read(tools, reply, strlen(reply));
    assert(strstr(read, "\"content\":\"a\"") && strstr(read, "\"name\":\"f\""));
    assert(!ts_tools_read(tools, reply, strlen(reply) - 1) && failed_with("does not match"));
    assert(!ts_tools_new("[]", "{\"spelings\": []}") && failed_with("spelings"));

    TsVocabulary *vocab = vocabulary();
    TsIndex *index = ts_compile_tools(vocab, tools);
    assert(index);
    ts_index_free(index);
    ts_vocabulary_free(vocab);
    ts_string_free(read);
    ts_tools_free(tools);
}

/* Encodes as far as the library asks: a line feed, perhaps with a word after it. */
static size_t tokenize(const void *data, const uint8_t *text, size_t length, uint32_t *out, size_t room) {
    (void)data, (void)room;
    out[0] = LINE, out[1] = SPACED_A;
    return length == 1 ? 1 : length == 3 && !memcmp(text, "\n a", 3) ? 2 : 99;
}

static uint32_t mask_of(LlgMatcher *matcher) {
    assert(!llg_matcher_get_mask(matcher) && llg_matcher_compute_mask(matcher) == 0);
    assert(!llg_matcher_get_error(matcher) && llg_matcher_get_mask_byte_size(matcher) == 4);
    return *llg_matcher_get_mask(matcher);
}

static void llama_cpp(void) {
    /* As llama.cpp gives them: special tokens marked, and " a" without its space. */
    uint32_t lengths[] = {4, 1, 1, 1, 1, 4};
    const uint8_t *bytes = (const uint8_t *)"\xff<e>aba\n\xff<m>";
    LlgTokenizerInit given = {COUNT, COUNT, lengths, bytes, NULL, true, tokenize, false, NULL, NULL};
    char error[8];
    assert(!llg_new_tokenizer(&given, error, sizeof error) && strlen(error) == sizeof error - 1);
    given.tok_eos = END;
    LlgTokenizer *first = llg_new_tokenizer(&given, error, sizeof error);
    LlgTokenizer *tokenizer = llg_clone_tokenizer(first);
    llg_free_tokenizer(first);
    LlgConstraintInit init;
    llg_constraint_init_set_defaults(&init, tokenizer);

    LlgMatcher *matcher = llg_new_matcher(&init, "lark", "start: \"a a\" | \"<m>\"");
    assert(mask_of(matcher) == 1 << A && llg_matcher_consume_token(matcher, A) == 0);
    LlgMatcher *clone = llg_clone_matcher(matcher);
    assert(llg_matcher_consume_token(matcher, B) < 0 && mask_of(matcher) == 1 << END);
    assert(mask_of(clone) == 1 << SPACED_A);
    assert(llg_matcher_reset(matcher) == 0 && mask_of(matcher) == 1 << A);

    LlgMatcher *refused = llg_new_matcher(&init, "lark", "start: undefined");
    assert(mask_of(refused) == 1 << END);
    assert(llg_matcher_reset(refused) == 0 && mask_of(refused) == 1 << END);
    llg_free_matcher(refused);
    llg_free_matcher(clone);
    llg_free_matcher(matcher);
    llg_free_tokenizer(tokenizer);
}

int main(void) {
    vocabularies();
    kinds();
    matchers();
    tools();
    llama_cpp();
}
