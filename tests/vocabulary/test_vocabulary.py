"""Token bytes of real tokenizers, checked against each tokenizer's own decoding."""

import pickle
import random
import shutil
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pytest
import sentencepiece
import tiktoken
import tokenizers
import transformers
from dashscope.tokenizers.qwen_tokenizer import QwenTokenizer
from llama_models.llama3.tokenizer import Tokenizer as Llama3Tokenizer
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from support import models
from tokenizers import decoders
from transformers.tokenization_utils_sentencepiece import SentencePieceBackend

import tokensieve as ts

MISTRAL_V1 = models.packaged("mistral_common", "data", "tokenizer.model.v1")
MISTRAL_V3 = models.packaged("mistral_common", "data", "mistral_instruct_tokenizer_240323.model.v3")
TEKKEN = models.packaged("mistral_common", "data", "tekken_240911.json")


@dataclass
class Case:
    tokenizer: object
    decode: Callable[[list[int]], str]
    size: int
    eos: set[int]
    special: int
    drops_first_space: bool = False

    def __post_init__(self):
        self.vocab = ts.Vocabulary.from_tokenizer(self.tokenizer)


def from_hub(name, *expected, **more):
    tokenizer = models.tokenizer(name)
    return Case(tokenizer, tokenizer.backend_tokenizer.decode, *expected, **more)


def llama3():
    tokenizer = Llama3Tokenizer.get_instance()
    return Case(tokenizer.model, tokenizer.decode, 128_256, set(tokenizer.stop_tokens), 256)


def qwen():
    tokenizer = QwenTokenizer(models.packaged("dashscope", "resources", "qwen.tiktoken"))
    return Case(tokenizer, tokenizer.decode, 151_851, {151_643, 151_645}, 208)


def mistral(path, *expected, **more):
    tokenizer = MistralTokenizer.from_file(str(path))
    return Case(tokenizer, tokenizer.decode, *expected, **more)


def mistral_sentencepiece():
    model = sentencepiece.SentencePieceProcessor(model_file=str(MISTRAL_V1))
    return Case(model, model.decode, 32_000, {2}, 3, drops_first_space=True)


def mistral_in_transformers():
    tokenizer = transformers.MistralCommonBackend(str(MISTRAL_V3))
    # Asked to keep special tokens, this backend prints raw pieces instead of text.
    decode = partial(tokenizer.decode, skip_special_tokens=True)
    return Case(tokenizer, decode, 32_768, {2}, 751, drops_first_space=True)


def converted_mistral(folder):
    shutil.copy(MISTRAL_V1, folder / "tokenizer.model")
    return transformers.LlamaTokenizer.from_pretrained(folder)


LOADERS = {
    "gpt2": lambda: from_hub("openai-community/gpt2", 50_257, {50_256}, 1),
    "smollm2": lambda: from_hub(models.SMOLLM, 49_152, {2}, 17),
    "flan-t5": lambda: from_hub(models.T5, 32_100, {1}, 103, drops_first_space=True),
    "llama3": llama3,
    "qwen": qwen,
    "sentencepiece": mistral_sentencepiece,
    "mistral-v3": lambda: mistral(MISTRAL_V3, 32_768, {2}, 751, drops_first_space=True),
    "tekken": lambda: mistral(TEKKEN, 131_072, {2}, 1000),
    "mistral-backend": mistral_in_transformers,
}


@cache
def load(name):
    return LOADERS[name]()


@pytest.fixture(params=LOADERS)
def case(request):
    return load(request.param)


def spell(vocab, ids):
    return b"".join(map(vocab.token_bytes, ids))


def text_tokens(vocab):
    return [token for token in range(len(vocab)) if vocab.is_text(token)]


def allowed(constraint, vocab):
    return set(ts.compile(constraint, vocab).matcher().allowed_tokens().tolist())


def assert_decodes_alike(vocab, decode):
    """Every token that is UTF-8 by itself, in a shuffled order, between two plain letters."""
    letter = next(token for token in text_tokens(vocab)[::-1] if vocab.token_bytes(token) == b"a")
    whole = [
        token
        for token in text_tokens(vocab)
        if vocab.token_bytes(token).decode(errors="ignore").encode() == vocab.token_bytes(token)
    ]
    assert len(whole) > 0.95 * len(vocab)
    random.Random(0).shuffle(whole)
    for start in range(0, len(whole), 500):
        ids = [letter, *whole[start : start + 500], letter]
        assert spell(vocab, ids).decode() == decode(ids)


def test_size_and_roles(case):
    vocab = case.vocab
    assert (vocab.size, set(vocab.eos_token_ids)) == (case.size, case.eos)
    assert len(vocab) - len(text_tokens(vocab)) == case.special
    assert vocab.drops_first_space == case.drops_first_space


def test_every_whole_token_decodes_alike(case):
    assert_decodes_alike(case.vocab, case.decode)


def test_first_space_is_dropped_where_decoding_drops_it(case):
    word = next(t for t in text_tokens(case.vocab) if case.vocab.token_bytes(t) == b" the")
    assert case.decode([word]) == ("the" if case.vocab.drops_first_space else " the")


@pytest.mark.parametrize("name", sorted(set(LOADERS) - {"flan-t5"}))
def test_characters_split_across_tokens(name):
    case, text = load(name), "a𐍈ꙮ🫠߷é"
    ids = ts.compile(ts.Choice([text]), case.vocab).matcher().forced_tokens()
    assert len(ids) > len(text)
    assert case.decode(ids) == text


@pytest.mark.parametrize("text", ["name", " the name", "unbelievably, 1234.", "</s><|endoftext|>"])
def test_forced_tokens_add_no_space_and_no_special_token(case, text):
    if case.size == 32_100:
        text = text.replace("<", "")
    ids = ts.compile(ts.Choice([text]), case.vocab).matcher().forced_tokens()
    assert spell(case.vocab, ids) == text.encode()
    assert all(map(case.vocab.is_text, ids))


def test_forced_tokens_are_the_tokenizers_own():
    text = "antidisestablishmentarianism 1234567"
    for name, encode in [
        ("gpt2", load("gpt2").tokenizer.encode),
        ("llama3", load("llama3").tokenizer.encode_ordinary),
        ("sentencepiece", lambda text: load("sentencepiece").tokenizer.encode("\n" + text)[2:]),
    ]:
        matcher = ts.compile(ts.Choice([text]), load(name).vocab).matcher()
        assert matcher.forced_tokens() == encode(text)


def assert_survives_pickling(vocab, monkeypatch):
    data = pickle.dumps(vocab)
    monkeypatch.setattr("tokensieve._storage.vocabularies.LIVE", weakref.WeakValueDictionary())
    restored = pickle.loads(data)
    assert restored is not vocab
    assert restored.drops_first_space == vocab.drops_first_space
    for text in ("antidisestablishmentarianism 1234567", " unbelievably, s.", "naivez is here"):
        assert restored._encoder(text) == vocab._encoder(text)
    assert restored._encoder(" unbelievably, s.")


@pytest.mark.parametrize("name", ["smollm2", "sentencepiece", "tekken"])
def test_a_pickle_keeps_the_encoder(name, monkeypatch):
    assert_survives_pickling(load(name).vocab, monkeypatch)


def test_sentencepiece_converted_by_transformers(tmp_path):
    tokenizer = converted_mistral(tmp_path)
    vocab, original = ts.Vocabulary.from_tokenizer(tokenizer), load("sentencepiece").vocab
    assert vocab.drops_first_space
    assert text_tokens(vocab) == text_tokens(original)
    assert all(vocab.token_bytes(t) == original.token_bytes(t) for t in range(32_000))

    tokenizer.add_tokens(["naïvez", "▁glued"])
    assert_decodes_alike(ts.Vocabulary.from_tokenizer(tokenizer), tokenizer.decode)


def test_sentencepiece_backend_with_added_tokens(monkeypatch):
    tokenizer = SentencePieceBackend(
        vocab_file=str(MISTRAL_V1), eos_token="</s>", unk_token="<unk>"
    )
    tokenizer.add_tokens(["naïvez"])
    tokenizer.add_tokens(["<tool>"], special_tokens=True)
    vocab, original = ts.Vocabulary.from_tokenizer(tokenizer), load("sentencepiece").vocab
    assert text_tokens(vocab) == [*text_tokens(original), 32_000]
    assert (
        spell(vocab, range(len(vocab))) == spell(original, range(32_000)) + "naïvez<tool>".encode()
    )
    assert vocab.drops_first_space
    assert_survives_pickling(vocab, monkeypatch)


def test_tokens_with_the_same_bytes_are_both_allowed():
    case = load("sentencepiece")
    twins = {case.tokenizer.piece_to_id(piece) for piece in ("a", "<0x61>")}
    assert allowed(ts.Choice(["a"]), case.vocab) == twins


@pytest.mark.parametrize(("name", "text"), [("smollm2", "a\x04"), ("flan-t5", "{}")])
def test_missing_bytes_are_reported(name, text):
    with pytest.raises(ts.VocabularyError):
        ts.compile(ts.Choice([text]), load(name).vocab)


def test_added_tokens_are_text_unless_special():
    tokenizer = transformers.AutoTokenizer.from_pretrained(models.GPT2)
    byte_e9 = tokenizer.convert_tokens_to_ids("é")
    tokenizer.add_tokens(["naïvez", "two words", "é"])
    tokenizer.add_tokens(["<tool>"], special_tokens=True)
    vocab = ts.Vocabulary.from_tokenizer(tokenizer)

    assert 50_257 in allowed(ts.Choice(["naïvez"]), vocab)
    assert 50_258 in allowed(ts.Choice(["two words"]), vocab)
    assert vocab.token_bytes(byte_e9) == b"\xe9"
    assert not {50_256, 50_259} & allowed(ts.Regex(".+"), vocab)


def test_reading_leaves_the_tokenizer_as_it_was():
    tokenizer = tokenizers.Tokenizer.from_pretrained(models.GPT2)
    tokenizer.enable_truncation(2)
    vocab = ts.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=50_256)
    assert len(ts.compile(ts.Choice(["one two three four"]), vocab).matcher().forced_tokens()) == 4
    assert tokenizer.encode("<|endoftext|> a b").ids == [50_256, 257]


def test_a_tokenizer_with_python_parts_is_read():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"</s>": 0, "Ġa": 1}, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(object())
    assert ts.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=0).token_bytes(1) == b" a"


def test_a_bare_tokenizer_needs_its_end_token():
    with pytest.raises(ts.VocabularyError, match="eos_token_ids"):
        ts.Vocabulary.from_tokenizer(models.tokenizer(models.GPT2).backend_tokenizer)


def test_unknown_token_is_not_text():
    pieces = [("</s>", 0.0), ("<unk>", 0.0), ("▁a", -1.0), ("b", -1.0)]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=1))
    tokenizer.decoder = decoders.Metaspace(prepend_scheme="never")
    vocab = ts.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[0])
    assert allowed(ts.Regex(".+"), vocab) == {2, 3}
    assert not vocab.drops_first_space


def test_whole_words_are_joined_by_spaces():
    words = {"</s>": 0, "?": 1, "red": 2, "fox": 4}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="?"))
    vocab = ts.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[0])
    assert vocab.drops_first_space
    assert spell(vocab, [2, 4]).decode() == " " + tokenizer.decode([2, 4])
    assert text_tokens(vocab) == [2, 4]


@pytest.mark.parametrize(
    "decoder",
    [
        decoders.WordPiece(),
        decoders.BPEDecoder(),
        decoders.CTC(),
        decoders.Sequence([decoders.Fuse(), decoders.Replace("ab", "c")]),
        decoders.Sequence([decoders.Fuse(), decoders.Strip(" ", 0, 1)]),
        None,
    ],
)
def test_tokens_without_exact_bytes_are_refused(decoder):
    pieces = {"[SEP]": 0, "[UNK]": 1, "a": 2, "##b": 3}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(pieces, unk_token="[UNK]"))
    if decoder is not None:
        tokenizer.decoder = decoder
    with pytest.raises(ts.VocabularyError, match="decoder"):
        ts.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[0])


def test_tiktoken_with_unused_ids():
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding(
        "gaps", pat_str=".", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 300}
    )
    vocab = ts.Vocabulary.from_tiktoken(encoding)
    assert (vocab.size, vocab.eos_token_ids) == (301, (300,))
    assert text_tokens(vocab) == list(range(256))


def test_from_pretrained_takes_the_width_of_the_logits():
    vocab = ts.Vocabulary.from_pretrained(models.T5)
    assert (vocab.size, vocab.eos_token_ids) == (32_128, (1,))
    assert vocab.new_mask(3).shape == (3, 1004)
    assert max(allowed(ts.Regex(".*"), vocab)) < 32_000


def test_from_pretrained_reads_a_folder(tmp_path):
    models.tokenizer(models.SMOLLM).save_pretrained(tmp_path)
    assert ts.Vocabulary.from_pretrained(tmp_path).eos_token_ids == (2,)
    transformers.GenerationConfig(eos_token_id=[0, 2]).save_pretrained(tmp_path)
    assert set(ts.Vocabulary.from_pretrained(tmp_path).eos_token_ids) == {0, 2}


def test_several_end_tokens_and_wider_logits():
    tokenizer = models.tokenizer(models.SMOLLM)
    vocab = ts.Vocabulary.from_tokenizer(tokenizer, size=50_000, eos_token_ids=np.array([0, 2]))
    matcher = ts.compile(ts.Choice(["yes"]), vocab).matcher()
    assert matcher.advance_text("yes")
    assert matcher.allowed_tokens().tolist() == [0, 2]
    assert vocab.new_mask().shape == (1, 1563)


def test_size_may_leave_out_only_special_tokens():
    tokenizer = models.tokenizer(models.T5)
    assert ts.Vocabulary.from_tokenizer(tokenizer, size=32_000).size == 32_000
    with pytest.raises(ValueError, match="32100 tokens"):
        ts.Vocabulary.from_tokenizer(tokenizer, size=31_999)


@pytest.mark.parametrize("thing", ["gpt2", None, {"a": 0}])
def test_other_objects_are_not_tokenizers(thing):
    with pytest.raises(TypeError, match="expected a tokenizer"):
        ts.Vocabulary.from_tokenizer(thing)
    with pytest.raises(TypeError, match="Encoding"):
        ts.Vocabulary.from_tiktoken(thing)
