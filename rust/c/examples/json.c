/* Makes a model that only rolls dice write JSON that obeys a schema, within 40 tokens.
 *
 *     cc json.c $(pkg-config --cflags --libs tokensieve)
 */
#include <stdio.h>
#include <stdlib.h>
#include <tokensieve.h>

enum { COUNT = 128, WORDS = (COUNT + 31) / 32 };

static const char *SCHEMA = "{\"type\": \"array\", \"items\": {\"enum\": [\"a\", 1]}, \"minItems\": 2}";

static void check(bool is_ok) {
    if (!is_ok) {
        fprintf(stderr, "%s\n", ts_last_error());
        exit(1);
    }
}

int main(void) {
    /* Each ASCII character is a token, and token 0 ends a text. */
    uint8_t bytes[COUNT];
    uint32_t lengths[COUNT], end = 0, mask[WORDS];
    for (int token = 0; token < COUNT; token++) bytes[token] = token, lengths[token] = 1;
    TsTokens tokens = {.bytes = bytes, .lengths = lengths, .count = COUNT, .eos = &end, .eos_count = 1};

    TsVocabulary *vocab = ts_vocabulary_new(&tokens);
    check(vocab);
    TsIndex *index = ts_compile(vocab, "json_schema", SCHEMA);
    check(index);
    TsMatcher *matcher = ts_matcher_new(index, 40);
    check(matcher);

    while (!ts_matcher_is_finished(matcher)) {
        check(ts_matcher_fill_mask(matcher, mask, WORDS) == 0);
        uint32_t token;
        do token = rand() % COUNT;
        while (!(mask[token / 32] >> token % 32 & 1));
        check(ts_matcher_advance(matcher, token) == 1);
        putchar(token == end ? '\n' : bytes[token]);
    }

    ts_matcher_free(matcher);
    ts_index_free(index);
    ts_vocabulary_free(vocab);
}
