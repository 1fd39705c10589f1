"""Making a chat model fit for 8 bits, by the method of SmoothQuant (Xiao et al., 2023).

A few channels of a language model's activations are far larger than the rest, which then round to
zero. In SmolLM2-1.7B that garbles the word after "the". Dividing those channels, and multiplying
the weights that read them, leaves the model's function as it is and evens them out.
"""

from typing import Any

LAYOUTS = ("llama", "mistral", "qwen2", "qwen3")  # whose norms are a plain product with a weight
STRENGTH = 0.85
_CHAT = [
    ("system", "You are a kind friend. Answer in one short sentence."),
    ("user", "I failed the exam in the spring, and I'm scared of the next one. What should I do?"),
    ("assistant", "That sounds hard. Go over the parts that went wrong, 2 or 3 at a time."),
    ("user", 'Article: "Sleep"\n1. Dim the lights.\n2. Put the phone away.\n\nIs it relevant?'),
    ("assistant", "No, it is about the problem of rest, and not about the fear of failing."),
]


def smooth(model: Any, tokenizer: Any) -> None:
    import torch

    groups = []  # the weight that scales each channel, and the layers that read the channels
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        groups += [
            (layer.input_layernorm, [attention.q_proj, attention.k_proj, attention.v_proj]),
            (layer.post_attention_layernorm, [mlp.gate_proj, mlp.up_proj]),
            (mlp.up_proj, [mlp.down_proj]),
        ]
    peaks = {}

    def note(reader: Any, inputs: Any) -> None:
        peaks[reader] = inputs[0][0].abs().amax(0).float()

    hooks = [readers[0].register_forward_pre_hook(note) for _, readers in groups]
    chat = [{"role": role, "content": text} for role, text in _CHAT]
    with torch.no_grad():
        model(**tokenizer.apply_chat_template(chat, return_tensors="pt"))
        for hook in hooks:
            hook.remove()
        for source, readers in groups:
            weights = torch.stack([reader.weight.abs().amax(0) for reader in readers]).amax(0)
            scale = peaks[readers[0]] ** STRENGTH / weights.float().clamp(1e-5) ** (1 - STRENGTH)
            # Powers of two are exact in any float type.
            scale = 2 ** (scale / scale.median().clamp(1e-5)).clamp(1).log2().round()
            source.weight /= scale if source.weight.ndim == 1 else scale[:, None]
            for reader in readers:
                reader.weight *= scale
