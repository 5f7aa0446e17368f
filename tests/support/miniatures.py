"""Small models of noise, one for each way of caching, that Ollama loads as it would the real ones."""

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


def write_miniature(folder, architecture):
    writer = gguf.GGUFWriter(path := folder / f"{architecture}.gguf", architecture)
    for key, value in (COMMON | METADATA[architecture]).items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"{architecture}.{key}", value, kind)
    writer.add_tokenizer_model("llama" if architecture == "gemma3" else "gpt2")
    writer.add_tokenizer_pre("glm4")
    writer.add_token_list(TOKENS)
    writer.add_token_types([1] * len(TOKENS))
    writer.add_token_scores([0.0] * len(TOKENS))
    shapes = {"token_embd": (len(TOKENS), WIDTH), "output_norm": (WIDTH,)}
    for at in range(LAYERS):
        shapes |= {f"blk.{at}.{name}": shape for name, shape in layer_tensors(architecture, at).items()}
    noise = np.random.default_rng(0)
    for name, shape in shapes.items():
        suffix = "" if name.endswith(("ssm_dt", "ssm_a", "attn_sinks")) else ".weight"
        writer.add_tensor(name + suffix, noise.random(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
