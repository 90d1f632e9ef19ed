/* libtokensieve: which tokens a language model may write next.
 *
 * A function that fails returns NULL or a negative number, changes nothing, and leaves its reason
 * in ts_last_error(). A NULL handle is such a failure. Each handle has its own `_free`, which takes
 * NULL too, and handles may be freed in any order. A vocabulary, an index and tools may be shared
 * between threads; a matcher is for one thread at a time. Texts are UTF-8.
 *
 * Token t is bit t % 32 of word t / 32 of a mask.
 */

#ifndef TOKENSIEVE_H
#define TOKENSIEVE_H

/* Generated from rust/c/src by scripts/c-header. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// For llama.cpp.
typedef struct LlgMatcher LlgMatcher;

// For llama.cpp.
typedef struct LlgTokenizer LlgTokenizer;

// A constraint joined to a vocabulary. It caches masks, so keep it for equal requests.
typedef struct TsIndex TsIndex;

// The state of one sequence.
typedef struct TsMatcher TsMatcher;

// The replies of a model that may call some tools.
typedef struct TsTools TsTools;

// The bytes of each token, prepared for computing masks. Make one for each model, and keep it.
typedef struct TsVocabulary TsVocabulary;

// For llama.cpp.
typedef struct {
  const LlgTokenizer *tokenizer;
  // It has no effect.
  uint32_t log_stderr_level;
} LlgConstraintInit;

// For llama.cpp, which fills it by position.
typedef struct {
  uint32_t vocab_size;
  uint32_t tok_eos;
  const uint32_t *token_lens;
  const uint8_t *token_bytes;
  // It is not read, nor are the other two flags and `slices`.
  const char *tokenizer_json;
  bool tokenize_assumes_string;
  // Takes the user data, a text and its length, and room for tokens. Returns how many it has.
  size_t (*tokenize_fn)(const void*, const uint8_t*, size_t, uint32_t*, size_t);
  bool use_approximate_greedy_tokenize_fn;
  const void *tokenize_user_data;
  const char *const *slices;
} LlgTokenizerInit;

// A tokenizer's tokens.
typedef struct {
  // The bytes of every token in mid-sequence, one after another. A special token has its name.
  const uint8_t *bytes;
  // How many of those bytes each token has.
  const uint32_t *lengths;
  // How many tokens there are.
  size_t count;
  // The ids that end a text.
  const uint32_t *eos;
  size_t eos_count;
  // The ids that are not text. A constraint allows one only by naming it.
  const uint32_t *special;
  size_t special_count;
} TsTokens;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's last failing call failed. The text lasts until its next one.
const char *ts_last_error(void);

// Frees a string that a function returned as `char *`.
void ts_string_free(char *string);

// Compiles a `source` of the `kind` "json_schema", "regex", "lark", "gbnf" or "structural_tag".
// One that cannot be enforced is refused, with its location and the reason.
TsIndex *ts_compile(const TsVocabulary *vocab, const char *kind, const char *source);

// Compiles the replies of `tools`.
TsIndex *ts_compile_tools(const TsVocabulary *vocab, const TsTools *tools);

void ts_index_free(TsIndex *index);

// Reads the JSON text of a list of tools, or of a `request` that holds them and perhaps their
// choice. `format` is the name of a chat format, such as "hermes", or the JSON text of one.
TsTools *ts_tools_new(const char *request, const char *format);

// Reads a reply, in which each special token is written as its name. The result, for
// `ts_string_free`, is a JSON object with "reasoning", "content" and "calls". A call has a "name",
// an "id" that may be null, and the JSON text of its "arguments".
char *ts_tools_read(const TsTools *tools, const char *reply, size_t length);

void ts_tools_free(TsTools *tools);

// For llama.cpp, as are all the `llg_*` functions.
void llg_constraint_init_set_defaults(LlgConstraintInit *init, const LlgTokenizer *tokenizer);

// A grammar that is refused gives a matcher that allows only the end token.
LlgMatcher *llg_new_matcher(const LlgConstraintInit *init, const char *kind, const char *source);

LlgMatcher *llg_clone_matcher(const LlgMatcher *matcher);

void llg_free_matcher(LlgMatcher *matcher);

// Always NULL: llama.cpp goes on unconstrained after an error.
const char *llg_matcher_get_error(const LlgMatcher *_matcher);

int32_t llg_matcher_consume_token(LlgMatcher *matcher, uint32_t token);

int32_t llg_matcher_compute_mask(LlgMatcher *matcher);

// NULL until the mask has been computed for this step.
const uint32_t *llg_matcher_get_mask(const LlgMatcher *matcher);

size_t llg_matcher_get_mask_byte_size(const LlgMatcher *matcher);

int32_t llg_matcher_reset(LlgMatcher *matcher);

// On failure, the reason is also written to `error`.
LlgTokenizer *llg_new_tokenizer(const LlgTokenizerInit *init, char *error, size_t error_size);

LlgTokenizer *llg_clone_tokenizer(const LlgTokenizer *tokenizer);

void llg_free_tokenizer(LlgTokenizer *tokenizer);

// Starts a sequence. Unless `max_tokens` is 0, the masks close the text within so many tokens,
// counting the end token; this fails if no text fits.
TsMatcher *ts_matcher_new(const TsIndex *index, uint32_t max_tokens);

// An independent matcher at the same point, made in constant time.
TsMatcher *ts_matcher_fork(const TsMatcher *matcher);

// Overwrites the `words` of `mask` with the tokens that may come next. Returns 0.
int ts_matcher_fill_mask(const TsMatcher *matcher, uint32_t *mask, size_t words);

// Fills `count + 1` masks of `words` each: the one here, then the one after each of `tokens`.
// `parents[i]` is the index of the earlier token that `tokens[i]` follows, or -1; NULL makes the
// tokens a chain. `legal[i]` is set to whether `tokens[i]` is. The matcher does not move. Returns 0.
int ts_matcher_fill_draft_masks(const TsMatcher *matcher,
                                const int32_t *tokens,
                                const int32_t *parents,
                                size_t count,
                                uint32_t *masks,
                                size_t words,
                                bool *legal);

// Takes `token` and returns 1, or returns 0 if it may not come next.
int ts_matcher_advance(TsMatcher *matcher, uint32_t token);

// Undoes the last `count` tokens. Returns 0.
int ts_matcher_rollback(TsMatcher *matcher, size_t count);

// 1 if the text so far matches, else 0.
int ts_matcher_is_complete(const TsMatcher *matcher);

// 1 if an end token was taken, else 0.
int ts_matcher_is_finished(const TsMatcher *matcher);

// 1 if `max_tokens` narrowed a mask that was filled here or on the way here, else 0.
int ts_matcher_closed_by_budget(const TsMatcher *matcher);

void ts_matcher_free(TsMatcher *matcher);

// Copies `tokens`.
TsVocabulary *ts_vocabulary_new(const TsTokens *tokens);

// Reads the vocabulary in a model file of llama.cpp.
TsVocabulary *ts_vocabulary_from_gguf(const char *path);

// Reads a `tokenizer.json`. The model's generation config has the ids that end a text.
TsVocabulary *ts_vocabulary_from_tokenizer_json(const char *path,
                                                const uint32_t *eos,
                                                size_t eos_count);

// How many ids there are. A mask has `(size + 31) / 32` words, or more.
int64_t ts_vocabulary_size(const TsVocabulary *vocab);

// A token's text, or a special token's name, with no zero after it. It lasts as long as `vocab`.
const uint8_t *ts_vocabulary_token(const TsVocabulary *vocab, uint32_t token, size_t *length);

void ts_vocabulary_free(TsVocabulary *vocab);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TOKENSIEVE_H */
