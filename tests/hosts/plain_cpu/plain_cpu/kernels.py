"""The members of `vllm._cpu_ops` that a Llama-like model needs, without speculation.

A request has a row in the batch and a slot in the runner's state. `slots` maps rows to slots.
"""

from collections import defaultdict
from itertools import pairwise

import torch
from torch.nn.functional import scaled_dot_product_attention

__all__ = [
    "apply_logit_bias_cpu",
    "combine_sampled_and_draft_tokens_cpu",
    "compute_slot_mapping_cpu",
    "cpu_attention_with_kv_cache",
    "cpu_attn_get_scheduler_metadata",
    "cpu_attn_reshape_and_cache",
    "gather_block_table_cpu",
    "gumbel_sample_cpu",
    "post_update_cpu",
    "prepare_pos_seq_lens_cpu",
    "prepare_prefill_inputs_cpu",
]


def _spans(slots, starts):
    """Each request's slot, and where its tokens start and end in the batch."""
    spans = pairwise(starts[: len(slots) + 1].tolist())
    return [(slot, *span) for slot, span in zip(slots.tolist(), spans, strict=True)]


def cpu_attn_get_scheduler_metadata(*, num_reqs, seq_lens, query_start_loc, **_):
    """Groups the rows that can attend in one call: as many queries, and about as many keys."""
    groups = defaultdict(list)
    for row, start, end in _spans(torch.arange(num_reqs), query_start_loc):
        groups[end - start, int(seq_lens[row]) // 128].append(row)
    plan = []
    for (count, _), members in groups.items():
        rows, offsets = torch.tensor(members), torch.arange(count)
        positions = seq_lens[rows, None] - count + offsets
        visible = torch.arange(int(positions.max()) + 1) <= positions[:, None, :, None]
        plan.append((rows, query_start_loc[rows, None] + offsets, visible))
    return plan


def cpu_attn_reshape_and_cache(key, value, key_cache, value_cache, places, *_, **__):
    size = key_cache.shape[2]
    blocks, offsets = places // size, places % size
    key_cache[blocks, :, offsets] = key[: len(places)]
    value_cache[blocks, :, offsets] = value[: len(places)]


def cpu_attention_with_kv_cache(
    *, query, key_cache, value_cache, output, scale, block_table, scheduler_metadata, **_
):
    _, heads, size, width = key_cache.shape
    for rows, tokens, visible in scheduler_metadata:
        length = visible.shape[-1]
        blocks = block_table[rows, None, : -(-length // size)]
        keys, values = (
            cache[blocks, torch.arange(heads)[:, None]].flatten(2, 3)[:, :, :length]
            for cache in (key_cache, value_cache)
        )
        queries = query[tokens].transpose(1, 2)
        attended = scaled_dot_product_attention(
            queries, keys, values, visible, scale=scale, enable_gqa=True
        )
        output.view(len(output), -1, width)[tokens] = attended.transpose(1, 2)


def gather_block_table_cpu(table, output, slots, counts, _padded):
    is_used = torch.arange(table.shape[1]) < counts[slots, None]
    output[: len(slots)] = table[slots] * is_used


def compute_slot_mapping_cpu(table, places, slots, starts, positions, size, _enabled, padding):
    owners = slots.repeat_interleave(starts[: len(slots) + 1].diff())
    positions = positions[: len(owners)]
    places[: len(owners)] = table[owners, positions // size] * size + positions % size
    places[len(owners) :] = padding


def prepare_prefill_inputs_cpu(inputs, _next_tokens, slots, starts, tokens, prefill_lens, computed):
    for slot, start, end in _spans(slots, starts):
        if (done := int(computed[slot])) < prefill_lens[slot]:
            inputs[start:end] = tokens[slot, done : done + end - start]


def prepare_pos_seq_lens_cpu(slots, starts, computed, positions, seq_lens):
    seq_lens.zero_()
    for row, (slot, start, end) in enumerate(_spans(slots, starts)):
        done = int(computed[slot])
        positions[start:end] = torch.arange(done, done + end - start)
        seq_lens[row] = done + end - start


def combine_sampled_and_draft_tokens_cpu(
    inputs, slots, sampled, starts, seq_lens, prefill_lens, *_
):
    lasts = starts[1 : len(slots) + 1].long() - 1
    is_decoding = seq_lens[: len(slots)] > prefill_lens[slots]
    inputs[lasts[is_decoding]] = sampled[slots[is_decoding], 0].to(inputs.dtype)
    return lasts


def post_update_cpu(slots, computed, last, _bins, sampled, counts, _rejected, starts, tokens, lens):
    for row, (slot, start, end) in enumerate(_spans(slots, starts)):
        if slot >= 0:
            computed[slot] += end - start
            if counts[row]:
                last[slot] = tokens[slot, int(lens[slot])] = int(sampled[row, 0])
                lens[slot] += 1


def gumbel_sample_cpu(logits, slots, temperatures, seeds, positions, apply_temperature, *_):
    chosen = logits.argmax(1)
    for row, slot in enumerate(slots.tolist()):
        if temperature := float(temperatures[slot]):
            seed = hash((int(seeds[slot]), int(positions[row])))
            noise = torch.rand(logits.shape[1], generator=torch.Generator().manual_seed(seed))
            scores = logits[row] / (temperature if apply_temperature else 1)
            chosen[row] = (scores - noise.clamp_(min=1e-20).log_().neg_().log_()).argmax()
    return chosen


def apply_logit_bias_cpu(logits, slots, positions, *settings):
    *tables, _ = settings
    for scores, slot, position in zip(logits, slots.tolist(), positions.tolist(), strict=True):
        _bias(scores, position, *(table[slot] for table in tables))


def _bias(
    scores, position, n_allowed, allowed, n_biased, biased, bias, least, n_stops, spare, stops
):
    if n_allowed:
        kept = scores[allowed[:n_allowed]]
        scores.fill_(-torch.inf)[allowed[:n_allowed]] = kept
    scores[biased[:n_biased]] += bias[:n_biased]
    if position + 1 < least:
        kept = scores[stops[:n_stops]]
        scores[stops[:n_stops]] = -torch.inf
        # As in vLLM's kernel, `min_tokens` gives way if a constraint leaves only stop tokens.
        if spare and scores.isneginf().all():
            scores[stops[:n_stops]] = kept
