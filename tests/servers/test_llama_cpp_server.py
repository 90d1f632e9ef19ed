"""What only llama.cpp's server is asked, when it is built against libtokensieve."""

import pytest

pytestmark = pytest.mark.host("llama.cpp")


@pytest.fixture
def complete(client, host):
    def complete(**fields):
        request = {"model": host.model, "prompt": "Answer:", "max_tokens": 20, "temperature": 0}
        return client.completions.create(**request, extra_body=fields).choices[0].text

    return complete


def test_a_schema_of_a_completion(complete):
    schema = {"enum": [1, 2, 617], "not": {"maximum": 2}}
    assert complete(json_schema=schema).strip() == "617"


def test_a_schema_inside_a_grammar(complete):
    grammar = '%llguidance {}\nstart: %json {"enum": [1, 2, 617], "not": {"maximum": 2}}'
    assert complete(grammar=grammar).strip() == "617"


def test_a_fault_in_mid_sequence_ends_the_text(complete, host):
    # llama.cpp would go on unconstrained if it were told. SmolLM2 has no token for the byte 4.
    seen = len(host.log())
    assert complete(grammar='%llguidance {}\nstart: "a" "\\x04"') in ("", "a")
    assert "tokensieve ends this text" in host.log()[seen:]


def test_gbnf_still_works(complete):
    assert complete(grammar='root ::= "maybe"') == "maybe"
