"""Making a model fit for 8 bits, by the method of SmoothQuant (Xiao et al., 2023).

A few channels of a language model's activations are far larger than the rest, which then round to
zero. In SmolLM2-1.7B that garbles the word after "the". Dividing those channels, and multiplying
the weights that read them, leaves the model's function as it is and evens them out.
"""

from collections.abc import Iterator
from typing import Any

Group = tuple[Any, list[Any]]  # a layer that scales each channel, and those that read the channels

CHAT_LAYOUTS = ("llama", "mistral", "qwen2", "qwen3")  # whose norms are a plain product
CHAT_STRENGTH, T5_STRENGTH = 0.85, 0.5
_CHAT = [
    ("system", "You are a kind friend. Answer in one short sentence."),
    ("user", "I failed the exam in the spring, and I'm scared of the next one. What should I do?"),
    ("assistant", "That sounds hard. Go over the parts that went wrong, 2 or 3 at a time."),
    ("user", 'Article: "Sleep"\n1. Dim the lights.\n2. Put the phone away.\n\nIs it relevant?'),
    ("assistant", "No, it is about the problem of rest, and not about the fear of failing."),
]


def smooth(model: Any, tokenizer: Any) -> None:
    """Change the weights in place. A model of another layout is left as it is."""
    if model.config.model_type in CHAT_LAYOUTS and tokenizer.chat_template:
        chat = [{"role": role, "content": text} for role, text in _CHAT]
        inputs = tokenizer.apply_chat_template(chat, return_tensors="pt")
        _rescale(model, [*_chat_groups(model)], inputs, CHAT_STRENGTH)
    elif model.config.model_type == "t5":
        texts = [text for _, text in _CHAT]
        asked = [f"Say this in other words: {text}" for text in texts]
        inputs = tokenizer(asked, text_target=texts, padding=True, return_tensors="pt")
        _rescale(model, [*_t5_groups(model)], inputs, T5_STRENGTH)


def _chat_groups(model: Any) -> Iterator[Group]:
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        yield layer.input_layernorm, [attention.q_proj, attention.k_proj, attention.v_proj]
        yield layer.post_attention_layernorm, [mlp.gate_proj, mlp.up_proj]
        yield mlp.up_proj, [mlp.down_proj]


def _t5_groups(model: Any) -> Iterator[Group]:
    for block in (*model.encoder.block, *model.decoder.block):
        first, *crossing, last = block.layer
        yield first.layer_norm, [getattr(first.SelfAttention, name) for name in "qkv"]
        yield from ((layer.layer_norm, [layer.EncDecAttention.q]) for layer in crossing)
        dense = last.DenseReluDense
        if hasattr(dense, "wi_1"):
            yield last.layer_norm, [dense.wi_0, dense.wi_1]
            yield dense.wi_1, [dense.wo]
    crossings = [block.layer[1].EncDecAttention for block in model.decoder.block]
    yield model.encoder.final_layer_norm, [getattr(c, name) for c in crossings for name in "kv"]
    if model.lm_head.weight is not model.shared.weight:
        yield model.decoder.final_layer_norm, [model.lm_head]


def _rescale(model: Any, groups: list[Group], inputs: Any, strength: float) -> None:
    import torch

    peaks = {}

    def note(reader: Any, received: Any) -> None:
        peaks[reader] = received[0].abs().amax((0, 1)).float()

    hooks = [readers[0].register_forward_pre_hook(note) for _, readers in groups]
    with torch.no_grad():
        model(**inputs)
        for hook in hooks:
            hook.remove()
        for source, readers in groups:
            weights = torch.stack([reader.weight.abs().amax(0) for reader in readers]).amax(0)
            scale = peaks[readers[0]] ** strength / weights.float().clamp(1e-5) ** (1 - strength)
            # Powers of two are exact in any float type.
            scale = 2 ** (scale / scale.median().clamp(1e-5)).clamp(1).log2().round()
            source.weight /= scale if source.weight.ndim == 1 else scale[:, None]
            for reader in readers:
                reader.weight *= scale
