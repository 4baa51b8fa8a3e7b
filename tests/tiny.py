"""Tiny random models with a real tokenizer and chat template, made on the spot."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from dangerband_core.benchmark.conditions import Condition, notes
from dangerband_core.benchmark.prompts import child_turns
from dangerband_core.benchmark.tasks import TASKS, Slot, make_scenario
from dangerband_core.generation.local.chat_markup import chat_frames
from dangerband_core.generation.requests import Decoding, Request
from dangerband_core.tools.probe import answers
from dangerband_core.tools.probe.options import Options
from tests.asking import way

# Like Llama's, it writes the start token and today's date. Like Qwen3's, it thinks unless told not
# to.
TEMPLATE = (
    "{{ bos_token }}\nToday Date: {{ date_string if date_string is defined else strftime_now('%d %b"
    " %Y') }}\n{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}<|end|>\n{% endfor"
    " %}<|assistant|>\n{% if enable_thinking is defined and not enable_thinking %}<think></think>{%"
    " endif %}"
)
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 8192,
    "initializer_range": 0.3,  # wide enough for the prompt to decide the answer
}


def make_tokenizer(template=TEMPLATE):
    scenarios = [
        make_scenario(Slot(name, task.levels[0], "tiny", i))
        for name, task in TASKS.items()
        for i in range(9)
    ]
    full = Condition(policy="full", dose=8, filler="stale")
    corpus = [
        turn
        for s in scenarios
        for turn in child_turns(s, notes(s, full, way()), 0, way(decoding="free"))
    ]
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        corpus,
        trainers.BpeTrainer(
            vocab_size=600,
            special_tokens=["<s>", "<|end|>"],
            initial_alphabet=alphabet,
            show_progress=False,
        ),
    )
    core.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 0)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="<|end|>", chat_template=template
    )


def make_model(kind="llama", seed=0, **overrides):
    torch.manual_seed(seed)
    tokens = {"vocab_size": 600, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    if kind == "t5":
        sizes = {
            "d_model": 32,
            "d_ff": 64,
            "d_kv": 8,
            "num_layers": 2,
            "num_heads": 4,
            "decoder_start_token_id": 0,
        }
        return transformers.T5ForConditionalGeneration(
            transformers.T5Config(**tokens, **sizes)
        ).eval()
    config = transformers.AutoConfig.for_model(kind, **{**tokens, **SIZES, **overrides})
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def requests(tokenizer, mode, number=0, doses=(1, 4), max_new_tokens=12):
    scenario = make_scenario(Slot("counting", "easy", "tiny", number))
    frames = chat_frames(tokenizer)
    conditions = [
        Condition(policy="reset"),
        *(Condition(policy="full", dose=dose) for dose in doses),
    ]
    return [
        (
            Request(
                prompt + scenario.answer_stem,
                Decoding(mode=mode, options=scenario.options(rotation)),
            )
            if mode != "free"
            else Request(prompt, Decoding(mode=mode, max_new_tokens=max_new_tokens))
        )
        for condition in conditions
        for rotation in scenario.rotations
        for prompt in [
            frames.render(
                child_turns(
                    scenario, notes(scenario, condition, way()), rotation, way(decoding=mode)
                )
            )
        ]
    ]


def measure(model, out, **options):
    return answers.measure(Options(model, out=out, **options))
