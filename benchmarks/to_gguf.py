"""A SmolLM2 model in llama.cpp's file format, at float32. Its conda package has no converter."""

import json
from pathlib import Path

import gguf

from dangerband_core.generation.local.loading import load_model, load_tokenizer
from dangerband_core.generation.requests import Identity


def write_gguf(identity: Identity, path: Path) -> None:
    model, tokenizer = load_model(identity), load_tokenizer(identity)
    config, file = model.config, gguf.GGUFWriter(path, "llama")
    for key, value in {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
    }.items():
        file.add_uint32(f"llama.{key}", value)
    file.add_float32("llama.attention.layer_norm_rms_epsilon", config.rms_norm_eps)
    file.add_float32("llama.rope.freq_base", config.rope_parameters["rope_theta"])

    ids, kinds = range(config.vocab_size), (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    added = tokenizer.added_tokens_decoder
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    file.add_token_types([kinds[i in added] for i in ids])
    file.add_token_merges([" ".join(pair) for pair in merges])
    file.add_eos_token_id(tokenizer.eos_token_id)
    file.add_add_bos_token(False)
    file.add_chat_template(tokenizer.chat_template)

    # llama.cpp rotates neighboring dimensions of a head, where transformers rotates i with i +
    # half.
    half = config.head_dim // 2
    order = [i // 2 + half * (i % 2) for i in range(config.head_dim)]
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().cpu().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = weight.reshape(-1, config.head_dim, config.hidden_size)[:, order].reshape(
                weight.shape
            )
        file.add_tensor(f"{names[name.removesuffix('.weight')]}.weight", weight)
    for step in (
        file.write_header_to_file,
        file.write_kv_data_to_file,
        file.write_tensors_to_file,
        file.close,
    ):
        step()
