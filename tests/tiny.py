"""Tiny checkpoints with random weights, in the layouts of the real ones."""

import json
import re
import tomllib
from pathlib import Path

import sentencepiece
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import empcurate
from empcurate.curate.strategies import load_strategies

SIZE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} </s> {% endfor %}assistant "
ASKED = "{% if add_generation_prompt %}assistant {% endif %}"


def word_tokenizer(words, pair=False):
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    vocabulary = {word: n for n, word in enumerate(dict.fromkeys([*specials, *words]))}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if pair:
        tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    names = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), specials, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names)


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def chat_model(folder, bias=(), said="Okay.", words=()):
    """It always writes `said`, and its scores for the words in `bias` are far too high."""
    files = Path(empcurate.__file__).parent.rglob("*.toml")
    steps = [s for file in files for s in tomllib.loads(file.read_text()).get("local", [])]
    choices = sorted(word for step in steps for word in step.get("choices", []))
    choices += [strategy.cue for strategy in load_strategies(None).values()]
    tokenizer = word_tokenizer([said, *words, *choices, *(f"topic{n}." for n in range(30))])
    tokenizer.chat_template = TEMPLATE
    torch.manual_seed(0)
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.3, **SIZE)
    model = transformers.LlamaForCausalLM(config)
    with torch.no_grad():
        model.model.embed_tokens.weight[:, 0] = 40
        model.lm_head.weight[:, 0] = 0
        for word, push in [(said, 9), *((word, 3) for word in bias)]:
            model.lm_head.weight[tokenizer.convert_tokens_to_ids(word), 0] = push
    return save(folder, model, tokenizer)


def student(folder, texts):
    """An untrained chat model that knows the words of `texts`."""
    tokenizer = word_tokenizer(" ".join(["system user assistant", *texts]).split())
    tokenizer.chat_template = TEMPLATE.replace("assistant ", ASKED)
    torch.manual_seed(0)
    sizes = {**SIZE, "max_position_embeddings": 256, "bos_token_id": 0, "pad_token_id": 1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes)
    return save(folder, transformers.LlamaForCausalLM(config), tokenizer)


def t5(folder, texts):
    masks = [f"<extra_id_{n}>" for n in range(10)]
    tokenizer = word_tokenizer([*masks, *" ".join(texts).split()])
    tokenizer.add_special_tokens({"additional_special_tokens": masks})
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    ids = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    config = transformers.T5Config(vocab_size=len(tokenizer), dropout_rate=0, **sizes, **ids)
    return save(folder, transformers.T5ForConditionalGeneration(config), tokenizer)


def classifier(folder, biases, kind="roberta", text=""):
    """`biases` maps each label to the logit that it gets, give or take a little, on any text."""
    tokenizer = word_tokenizer(re.findall(r"\S+", text), pair=True)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), id2label=dict(enumerate(biases)), pad_token_id=1
    )
    config.update({**SIZE, "initializer_range": 0.1, "max_position_embeddings": 514})
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    with torch.no_grad():
        [*model.parameters()][-1].copy_(torch.tensor(list(biases.values())))
    return save(folder, model, tokenizer)


def bag_of_words(folder, text):
    """A sentence encoder whose cosine is about the share of words that two texts have in common."""
    tokenizer = word_tokenizer(text.split())
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokenizer), **{**SIZE, "hidden_size": 256})
    model = transformers.BertModel(config)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            if "word_embeddings" not in name and "LayerNorm" not in name:
                weights.mul_(1e-4)
    return save(folder, model, tokenizer)


def pegasus(folder, sentences):
    """Pegasus as published: 60 positions, pickled weights and spiece.model. It learns to echo."""
    folder.mkdir(exist_ok=True)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_prefix=str(folder / "spiece"),
        vocab_size=200,
        hard_vocab_limit=False,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    config = transformers.PegasusConfig(
        d_model=64,
        max_position_embeddings=60,
        scale_embedding=True,
        activation_function="relu",
        dropout=0.0,
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
    )
    config.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    config.vocab_size = len(tokenizer)
    torch.manual_seed(0)
    model = transformers.PegasusForConditionalGeneration(config)
    batch = tokenizer(sentences, padding=True, return_tensors="pt")
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(80):
        model(**batch, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    settings = {**config.to_diff_dict(), "length_penalty": 0.8, "max_length": 60, "num_beams": 8}
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def tagger(folder, names, ordinary):
    """A token classifier that takes exactly the words of `names` for people."""
    tokenizer = word_tokenizer([*names.split(), *ordinary.split()], pair=True)
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    config = transformers.BertConfig(
        vocab_size=len(tokenizer), id2label={0: "O", 1: "B-PER"}, **SIZE
    )
    torch.manual_seed(0)
    model = transformers.BertForTokenClassification(config)
    with torch.no_grad():
        embeddings = model.bert.embeddings.word_embeddings.weight
        embeddings[:, 0] = -1
        embeddings[tokenizer.convert_tokens_to_ids(names.split()), 0] = 1
        model.classifier.weight[:, 0] = torch.tensor([-2.0, 2.0])
    return save(folder, model, tokenizer)
