"""MLX-LM's own server, patched for the tests to give each request a `LogitsProcessor`.

That server reads no constraint and has no hook. This replaces private parts of it, and drops a
request's own biases and penalties, so it is not for serving users.
"""

from dataclasses import replace

import mlx.core as mx
from mlx_lm import server

import tokensieve as ts
from tokensieve.mlx import LogitsProcessor

load, generate = server.load, server.ResponseGenerator.generate
validate = server.APIHandler.validate_model_parameters


def load_for_a_cpu(*args, tokenizer_config, **options):
    # MLX-LM's parser for the format of the tests' template.
    tokenizer_config = {**tokenizer_config, "tool_parser_type": "json_tools"}
    model, *rest = load(*args, tokenizer_config=tokenizer_config, **options)
    model.set_dtype(mx.float32)
    return model, *rest


def constraint_of(body):
    if "tools" in body:
        return ts.Tools(body["tools"], "hermes", body["tool_choice"], body["parallel_tool_calls"])
    if "regex" in body:
        return ts.Regex(body["regex"])
    if "grammar" in body:
        return ts.Lark(body["grammar"])
    if "response_format" in body:
        return ts.JsonSchema(body["response_format"]["json_schema"]["schema"])
    return None


def validate_and_compile(handler):
    """The server answers a `ValueError` with status 400, and passes `logit_bias` on."""
    validate(handler)
    handler.logit_bias = []
    if (constraint := constraint_of(handler.body)) is not None:
        tokenizer = handler.response_generator.model_provider.tokenizer
        try:
            handler.logit_bias = [LogitsProcessor(constraint, tokenizer, handler.max_tokens)]
        except ts.BudgetError as error:
            raise ValueError(error) from error


def generate_and_report(generator, request, args, **options):
    context, responses = generate(generator, request, args, **options)

    def reported():
        seen = []
        for response in responses:
            seen.append(response)
            is_shaped = response.finish_reason and any(
                processor.closed_by_budget(seen) for processor in args.logits.logit_bias
            )
            yield replace(response, finish_reason="length") if is_shaped else response

    return context, reported()


server.load = load_for_a_cpu
server.APIHandler.validate_model_parameters = validate_and_compile
server.ResponseGenerator.generate = generate_and_report
server.ResponseGenerator.is_healthy = property(
    lambda self: self.generation_available() and self.model_provider.tokenizer is not None
)
server._make_logits_processors = lambda args: args.logits.logit_bias
server.main()
