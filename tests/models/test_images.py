"""Vision-language models, against their own forward pass on their processor's inputs."""

import base64
import copy
import io

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from support.networks import PERSON, byte_tokenizer, tiny

import tokensieve as ts

# Like SmolVLM's, it reads only lists of parts.
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:{% for p in m.content %}"
    "{{ '<image>' if p.type == 'image' else p.text }}{% endfor %}</s>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
RED, BLUE = (Image.new("RGB", (20, 12), colour) for colour in ("red", "blue"))
WORD = ts.Regex("[a-z]{6}")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tokenizer = copy.deepcopy(byte_tokenizer())
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    tokenizer.chat_template = TEMPLATE
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    vision = transformers.CLIPVisionConfig(**sizes, num_hidden_layers=2, image_size=8, patch_size=4)
    config = transformers.LlavaConfig(
        vision_config=vision,
        text_config=tiny("llama").config,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size=8),
        tokenizer,
        patch_size=4,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    )
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("vision")
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return ts.load(folder, device="cpu")


def asking(*images, text="What?"):
    parts = [
        each if isinstance(each, dict) else {"type": "image", "image": each} for each in images
    ]
    return [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]


def plain_logprobs(model, chat, tokens=()):
    options = {"add_generation_prompt": True, "return_dict": True, "return_tensors": "pt"}
    inputs = model.processor.apply_chat_template(chat, tokenize=True, **options)
    ids = torch.tensor([[*inputs["input_ids"][0], *tokens]])
    with torch.no_grad():
        logits = model.model(input_ids=ids, pixel_values=inputs.get("pixel_values")).logits
    return logits[0, -1].log_softmax(0).numpy()


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_different_images_share_no_cache_entry(model):
    chats = [asking(RED), asking(BLUE), asking(RED, BLUE), asking(BLUE, RED), asking()]
    starts = [ts.Seq(model.chat(chat, True)) for chat in chats]
    assert list(map(int, starts[0])) == list(map(int, starts[1]))
    assert len({start.prefix(1) for start in starts}) == len(chats)
    for tail in ([], [50], [50, 51, 52], [50, 60]):
        expected = [plain_logprobs(model, chat, tail) for chat in chats]
        actual = model.logprobs([start.extend(tail) for start in starts])
        np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert abs(expected[0] - expected[1]).max() > 0.01


def test_generate_reads_an_image_once_and_speculates(model):
    encoded = []
    with model.model.model.vision_tower.register_forward_hook(lambda *_: encoded.append(1)):
        fast = ts.generate(model, asking(RED), PERSON, 70)
        assert len(encoded) == 1
        ts.classify(model, asking(BLUE), ["red", "blue", "green"])
        assert len(encoded) < 5
    plain = ts.generate(model, asking(RED), PERSON, 70, speculate=False)
    assert fast.tokens == plain.tokens
    assert fast.usage.passes < plain.usage.passes


def test_chat_shows_the_model_its_images(model, monkeypatch):
    seen, logits = [], model._runner.logits
    monkeypatch.setattr(model._runner, "logits", lambda *a: seen.extend(a[0]) or logits(*a))
    ts.chat(model, asking(RED), max_tokens=3)
    assert seen[0] is ts.Seq(model.chat(asking(RED), True))


def test_an_image_may_come_in_any_form(model, tmp_path):
    (path := tmp_path / "red.png").write_bytes(png(RED))
    url = "data:image/png;base64," + base64.b64encode(png(RED)).decode()
    forms = [RED.convert("RGBA"), png(RED), path, str(path), {"type": "image", "url": url}]
    forms += [{"type": "image_url", "image_url": {"url": url}}]
    forms += [{"type": "input_image", "image_url": url}]
    assert len({ts.Seq(model.chat(asking(form), True)) for form in [RED, *forms]}) == 1


def test_text_cannot_pass_for_an_image(model):
    tokens = model.chat(asking(RED, text="<image>"), True)
    assert tokens.count(model.model.config.image_token_index) == 4
    assert ts.Seq(tokens) is not ts.Seq(model.chat(asking(BLUE, text="<image>"), True))
    assert len(ts.generate(model, asking(RED, text="<image>"), WORD).text) == 6


def test_text_alone_keeps_the_shared_cache(model):
    chat = [{"role": "user", "content": "What?"}]
    assert model.shares_cache
    assert model.tokenizer.decode(model.chat(chat, True)) == "user:What?</s>assistant:"
    ts.generate(model, chat, WORD)
    assert ts.generate(model, chat, WORD).usage.cached_tokens > 0


def test_what_cannot_be_read_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it used the network"))
    (path := tmp_path / "red.png").write_bytes(png(RED))
    for part, message in [
        ({"type": "image", "url": path.as_uri()}, "only a data URL"),
        ({"type": "image_url", "image_url": {"url": str(path)}}, "only a data URL"),
        ({"type": "image", "image": tmp_path / "absent.png"}, "cannot read the image"),
        ({"type": "image", "image": b"text"}, "cannot read the image"),
        ({"type": "image", "image": "data:image/png;base64,a"}, "cannot read the image"),
        ({"type": "input_audio", "input_audio": {}}, "input_audio"),
    ]:
        with pytest.raises(ValueError, match=message):
            ts.generate(model, asking(part), WORD)
    with pytest.raises(TypeError, match="PIL image"):
        ts.generate(model, asking({"type": "image"}), WORD)
    with pytest.raises(ValueError, match="reads only text"):
        ts.generate(ts.TransformersModel(model.model, model.tokenizer), asking(RED), WORD)
