"""Whole requests to SmolLM2-135M-Instruct, from the prompt to the value."""

import tokensieve as ts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = [{"role": "user", "content": "As JSON: Zoë Okafor, born in 1988, lives in Lagos."}]
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 20},
        "year_of_birth": {"type": "integer", "minimum": 1900, "maximum": 2030},
        "city": {"type": "string", "maxLength": 20},
    },
    "required": ["name", "year_of_birth", "city"],
    "additionalProperties": False,
}


class _Request:
    """The model is loaded before each sample, so its key-value cache is empty."""

    number = 1
    repeat = 3
    rounds = 1
    warmup_time = 0
    timeout = 600

    def setup(self, *params):
        self.model = ts.load(MODEL)


class Generate(_Request):
    def time_generate(self):
        ts.generate(self.model, CHAT, PERSON, max_tokens=64)

    def peakmem_generate(self):
        self.time_generate()


class Steer(_Request):
    params = (1, 8, 32)
    param_names = ("particles",)

    def time_steer(self, particles):
        ts.steer(self.model, CHAT, PERSON, particles=particles, max_tokens=64, seed=0)
