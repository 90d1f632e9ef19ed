"""`Vocabulary.from_gguf`, on files that the `gguf` package wrote."""

import pickle

import gguf
import pytest
import tokenizers
from gguf import TokenType
from support.hosts import mistral_pieces, write_gguf, write_mistral

import tokensieve as ts


def table(vocab):
    return [(vocab.token_bytes(token), vocab.is_text(token)) for token in range(vocab.size)]


def test_sentencepiece(tmp_path):
    vocab = ts.Vocabulary.from_gguf(write_mistral(tmp_path / "m.gguf"))
    assert table(vocab) == table(ts.Vocabulary.from_tokenizer(mistral_pieces()))
    assert (vocab.eos_token_ids, vocab.drops_first_space) == ((2,), True)
    assert b"".join(map(vocab.token_bytes, vocab.encode("a b🫠"))).decode() == "a b🫠"
    assert pickle.loads(pickle.dumps(vocab)) is vocab


def test_byte_level(tmp_path):
    tokenizer = tokenizers.Tokenizer.from_pretrained("distilbert/distilgpt2")
    names = list(map(tokenizer.id_to_token, range(tokenizer.get_vocab_size())))
    vocab = ts.Vocabulary.from_gguf(str(write_gguf(tmp_path / "m.gguf", "gpt2", names)))
    assert table(vocab) == table(ts.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=50_256))
    assert (vocab.eos_token_ids, vocab.drops_first_space) == ((50_256,), False)


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_roles(tmp_path, order):
    kinds = {
        "▁a": TokenType.NORMAL,
        "▁é": TokenType.USER_DEFINED,
        "<0xE9>": TokenType.BYTE,
        "[PAD3]": TokenType.UNUSED,
        "<stop>": TokenType.CONTROL,
        "<turn>": TokenType.CONTROL,
        "<|im_end|>": TokenType.NORMAL,
    }

    def fill(writer):
        writer.add_eos_token_id(4)
        writer.add_eot_token_id(5)
        writer.add_add_space_prefix(False)

    path = tmp_path / "m.gguf"
    write_gguf(path, "llama", list(kinds), list(kinds.values()), fill, endianess=order)
    vocab = ts.Vocabulary.from_gguf(path)
    assert [text for text, is_text in table(vocab) if is_text] == [b" a", "▁é".encode(), b"\xe9"]
    assert (vocab.eos_token_ids, vocab.drops_first_space) == ((4, 5, 6), False)
    other = ts.Vocabulary.from_gguf(path, size=64, eos_token_ids=5)
    assert (other.size, other.eos_token_ids) == (64, (5,))


@pytest.mark.parametrize(
    ("ends", "texts", "neither"),
    [
        ("<|end|> </s> <eos> [EOS] <|eot|> <｜end▁of▁sentence｜>", "a <|user|>", ""),
        ("<|return|> <|call|>", "<|end|>", ""),
        ("<|calls|> <|flush|>", "<|end|>", ""),
        ("<turn|> <|tool_response>", "</s>", ""),
        ("<|fim_pad|> <|repo_name|> <|file_sep|>", "a", "<|fim_prefix|> <MID>"),
        ("<eos>", "a", "<PAD> [PAD]"),
        ("<eos>", "Ġa", "日本"),
    ],
)
def test_names_overrule_types_as_in_llama_cpp(tmp_path, ends, texts, neither):
    ends, texts, neither = ends.split(), texts.split(), neither.split()
    path = write_gguf(tmp_path / "m.gguf", "gpt2", [*ends, *texts, *neither, "<stop>"])
    assert ts.Vocabulary.from_gguf(path).eos_token_ids == tuple(range(len(ends)))
    vocab = ts.Vocabulary.from_gguf(path, eos_token_ids=len(ends + texts + neither))
    assert (
        list(filter(vocab.is_text, range(vocab.size)))
        == list(range(len(ends + texts)))[len(ends) :]
    )


def test_what_the_file_declares_comes_before_names(tmp_path):
    def fill(writer):
        writer.add_uint32("tokenizer.ggml.fim_pad_token_id", 1)
        writer.add_array("tokenizer.ggml.suppress_tokens", [3, 99])

    names, kinds = ["<PAD>", "<fill>", "<stop>", "b"], [1, 1, 3, 1]
    vocab = ts.Vocabulary.from_gguf(write_gguf(tmp_path / "m.gguf", "llama", names, kinds, fill))
    assert set(vocab.eos_token_ids) == {1, 2}
    assert list(filter(vocab.is_text, range(vocab.size))) == [0]


@pytest.mark.parametrize(
    ("model", "pre", "first"),
    [
        ("gpt2", "sarvam-moe", " the"),
        ("gpt2", "gemma4", " the"),
        ("gemma4", "default", " the"),
        ("gpt2", "soprano", "▁the"),
    ],
)
def test_bpe_that_is_not_byte_level(tmp_path, model, pre, first):
    names, kinds = ["▁the", "é", "<0x0A>", "<eos>"], [1, 1, 6, 3]
    path = write_gguf(tmp_path / "m.gguf", model, names, kinds, lambda w: w.add_tokenizer_pre(pre))
    vocab = ts.Vocabulary.from_gguf(path)
    assert [text.decode() for text, is_text in table(vocab) if is_text] == [first, "é", "\n"]
    assert not vocab.drops_first_space


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, []), "no tokenizer"),
        (("bert", ["a"]), "tokenizer model is .*bert"),
        (("gpt2", ["a", "b"], [1]), "differ in number"),
        (("gpt2", ["a"]), "no end token"),
        (("gpt2", ["▁a", "<eos>"]), "marks spaces"),
    ],
)
def test_refusals(tmp_path, arguments, message):
    with pytest.raises(ts.VocabularyError, match=message):
        ts.Vocabulary.from_gguf(write_gguf(tmp_path / "m.gguf", *arguments))


def test_damage_gives_an_error_or_a_vocabulary(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", "gpt2", ["a", "<|im_end|>"], [1, 3])
    data = path.read_bytes()
    for length in range(len(data.rstrip(b"\0"))):
        path.write_bytes(data[:length])
        with pytest.raises(ts.VocabularyError, match=r"cut short|not a GGUF file"):
            ts.Vocabulary.from_gguf(path)
    for at in range(len(data)):
        path.write_bytes(data[:at] + b"\xff" + data[at + 1 :])
        try:
            assert ts.Vocabulary.from_gguf(path).eos_token_ids == (1,)
        except ts.VocabularyError:
            continue


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.gguf"):
        ts.Vocabulary.from_gguf(tmp_path / "absent.gguf")
