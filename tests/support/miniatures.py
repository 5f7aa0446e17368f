"""Small models of noise, one for each way of caching, that Ollama loads as it would the real ones."""

import json

import gguf
import numpy as np

WIDTH, LAYERS, TOKENS = 64, 12, [f"t{number}" for number in range(256)]
COMMON = {
    "block_count": LAYERS,
    "context_length": 32768,
    "embedding_length": WIDTH,
    "feed_forward_length": WIDTH,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.key_length": 64,
    "attention.value_length": 64,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "rope.freq_base": 10_000.0,
}
SLIDING = [True, True, False] * 4
SSM = {"ssm.conv_kernel": 4, "ssm.state_size": 64, "ssm.group_count": 2, "ssm.time_step_rank": 4, "ssm.inner_size": 256}
METADATA = {
    "qwen3": {},
    "gemma3": {"attention.sliding_window": 1024},
    "gemma4": {
        "attention.sliding_window": 512,
        "attention.sliding_window_pattern": SLIDING,
        "attention.shared_kv_layers": 3,
        "attention.key_length_swa": 32,
        "attention.value_length_swa": 32,
    },
    "gptoss": {"attention.sliding_window": 128, "expert_count": 2, "expert_used_count": 1, "rope.scaling.factor": 1.0},
    "qwen35": SSM | {"full_attention_interval": 4, "attention.head_count_kv": [0, 0, 0, 2] * 3},
    "glm4moelite": {
        "attention.head_count_kv": 4,
        "attention.kv_lora_rank": 128,
        "attention.key_length_mla": 160,
        "attention.value_length_mla": 128,
        "rope.dimension_count": 32,
        "leading_dense_block_count": LAYERS,
    },
}
# As llama.cpp's own converter writes them.
FOR_LLAMA_SERVER = {
    **{name: METADATA[name] for name in ("qwen3", "gemma3")},
    "qwen35": SSM | {"full_attention_interval": 4, "rope.dimension_sections": [8, 8, 8, 0]},
    "lfm2": {"shortconv.l_cache": 3, "attention.head_count_kv": [0, 0, 2] * 4}
    | dict.fromkeys(["attention.key_length", "attention.value_length"], 32)
    | {"attention.head_count": 2},
    "deepseek2": {
        "attention.head_count_kv": 1,
        "attention.q_lora_rank": 0,
        "attention.kv_lora_rank": 128,
        "attention.key_length": 160,
        "attention.value_length": 128,
        "attention.key_length_mla": 64,
        "attention.value_length_mla": 64,
        "rope.dimension_count": 32,
        "leading_dense_block_count": LAYERS,
        "expert_feed_forward_length": WIDTH,
        "expert_shared_count": 0,
    },
}


def attention(head=64, queries=4):
    shapes = {"attn_q": (queries * head, WIDTH), "attn_k": (2 * head, WIDTH), "attn_v": (2 * head, WIDTH)}
    return shapes | {"attn_output": (WIDTH, 4 * head), "attn_q_norm": (head,), "attn_k_norm": (head,)}


def layer_tensors(architecture, at):
    shapes = dict.fromkeys(["attn_norm", "ffn_norm", "post_attention_norm", "post_ffw_norm"], (WIDTH,))
    shapes |= dict.fromkeys(["ffn_gate", "ffn_up", "ffn_down"], (WIDTH, WIDTH))
    match architecture:
        case "gemma4":
            return shapes | attention(32 if SLIDING[at] else 64)
        case "gptoss":
            experts = dict.fromkeys(["ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"], (2, WIDTH, WIDTH))
            return shapes | attention() | experts | {"ffn_gate_inp": (2, WIDTH), "attn_sinks": (4,)}
        case "qwen35" if at % 4 == 3:
            return shapes | attention(queries=8)
        case "qwen35":
            shapes |= {"attn_qkv": (512, WIDTH), "attn_gate": (256, WIDTH), "ssm_out": (WIDTH, 256)}
            shapes |= {"ssm_alpha": (4, WIDTH), "ssm_beta": (4, WIDTH), "ssm_conv1d": (512, 4)}
            return shapes | {"ssm_dt": (4,), "ssm_a": (4,), "ssm_norm": (64,)}
        case "glm4moelite":
            shapes |= {"attn_q": (256, WIDTH), "attn_kv_a_mqa": (160, WIDTH), "attn_kv_a_norm": (128,)}
            return shapes | {"attn_k_b": (4, 128, 32), "attn_v_b": (4, 64, 128), "attn_output": (WIDTH, 256)}
    return shapes | attention()


def tensors_for_llama_server(architecture, at):
    """It refuses a tensor that it has no use for."""
    shapes = layer_tensors("glm4moelite" if architecture == "deepseek2" else architecture, at)
    if architecture == "lfm2":
        convolution = {"shortconv.conv": (WIDTH, 3), "shortconv.in_proj": (3 * WIDTH, WIDTH)}
        convolution |= {"shortconv.out_proj": (WIDTH, WIDTH)}
        shapes = {name: shape for name, shape in shapes.items() if name not in attention()}
        shapes |= attention(32, 2) | {"attn_output": (WIDTH, WIDTH)} if at % 3 == 2 else convolution
    unused = {"gemma3": [], "qwen35": ["ffn_norm", "post_ffw_norm"]}
    return {
        name: shape
        for name, shape in shapes.items()
        if name not in unused.get(architecture, ["post_attention_norm", "post_ffw_norm"])
    }


def miniature_metadata(architecture, engine):
    own = (METADATA if engine == "ollama" else FOR_LLAMA_SERVER)[architecture]
    return {f"{architecture}.{key}": value for key, value in (COMMON | own).items()}


def write_miniature(folder, architecture, engine="ollama"):
    writer = gguf.GGUFWriter(path := folder / f"{architecture}.gguf", architecture)
    for key, value in miniature_metadata(architecture, engine).items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)
    writer.add_tokenizer_model("llama" if architecture == "gemma3" or engine != "ollama" else "gpt2")
    writer.add_tokenizer_pre("glm4")
    writer.add_token_list(TOKENS if engine == "ollama" else [f"<0x{byte:02X}>" for byte in range(256)])
    writer.add_token_types([1] * len(TOKENS))
    writer.add_token_scores([0.0] * len(TOKENS))
    shapes = {
        "token_embd": (len(TOKENS), WIDTH),
        "token_embd_norm" if architecture == "lfm2" else "output_norm": (WIDTH,),
    }
    tensors = layer_tensors if engine == "ollama" else tensors_for_llama_server
    for at in range(LAYERS):
        shapes |= {f"blk.{at}.{name}": shape for name, shape in tensors(architecture, at).items()}
    noise = np.random.default_rng(0)
    for name, shape in shapes.items():
        suffix = "" if name.endswith(("ssm_dt", "ssm_a", "attn_sinks")) else ".weight"
        suffix = ".bias" if name.endswith("ssm_dt") and engine != "ollama" else suffix
        writer.add_tensor(name + suffix, noise.random(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_safetensors(folder, architecture, attending):
    """A Hugging Face folder of a model with a vision tower, with no more in it than sizing reads."""
    (folder := folder / "weights").mkdir()
    names = [f"model.language_model.layers.{at}.self_attn.{part}_proj.weight" for at in attending for part in "qkv"]
    names += ["model.vision_tower.encoder.layers.9.self_attn.k_proj.weight"]
    size = 128 * WIDTH * 2
    tensors = {
        name: {"dtype": "BF16", "shape": [128, WIDTH], "data_offsets": [at * size, (at + 1) * size]}
        for at, name in enumerate(names)
    }
    header = json.dumps(tensors).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(size * len(names)))
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 4, "max_position_embeddings": 65536}
    (folder / "config.json").write_text(json.dumps({"model_type": architecture, "text_config": sizes}))
    return folder
