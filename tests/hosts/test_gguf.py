"""`Vocabulary.from_gguf`, on files that the `gguf` package wrote."""

import pickle

import gguf
import pytest
import tokenizers
from gguf import TokenType
from hosts_support import mistral_pieces, write_gguf, write_mistral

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
    ("names", "ends"), [(["a", "<|end|>"], (1,)), (["<|end|>", "<|return|>", "<|call|>"], (1, 2))]
)
def test_the_end_of_a_harmony_message_is_not_the_end_of_the_text(tmp_path, names, ends):
    path = write_gguf(tmp_path / "m.gguf", "gpt2", names)
    assert ts.Vocabulary.from_gguf(path).eos_token_ids == ends


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, []), "no tokenizer"),
        (("bert", ["a"]), "tokenizer model is .*bert"),
        (("gpt2", ["a", "b"], [1]), "differ in number"),
        (("gpt2", ["a"]), "no end token"),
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
