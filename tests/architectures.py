"""A tiny random model of every text architecture that transformers maps."""

from copy import deepcopy

import torch
import transformers
from transformers.models.auto import modeling_auto

TASKS = (
    "CAUSAL_LM",
    "MASKED_LM",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "TEXT_ENCODING",
    "SEQUENCE_CLASSIFICATION",
    "TOKEN_CLASSIFICATION",
    "QUESTION_ANSWERING",
)
MOST_PARAMETERS = 30_000_000

# Configs spell each size in many ways. Each takes those of these that it has.
_SPELLINGS = {
    1: "num_expert_group n_group topk_group n_groups mamba_n_groups mamba_ngroups n_shared_experts "
    "num_shared_experts first_k_dense_replace num_dense_layers",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers depth "
    "num_encoder_layers num_decoder_layers num_blocks num_attention_heads num_heads n_head n_heads "
    "encoder_attention_heads decoder_attention_heads num_encoder_attention_heads "
    "num_decoder_attention_heads num_key_value_heads num_kv_heads num_experts_per_tok moe_topk "
    "moe_k top_k_experts num_experts_per_token linear_num_key_heads linear_num_value_heads "
    "index_n_heads linear_num_heads swa_num_attention_heads swa_num_key_value_heads",
    4: "num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num "
    "mamba_n_heads mamba_num_heads",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim state_size mamba_d_state ssm_state_size "
    "hidden_size_per_layer_input mamba_chunk_size",
    16: "head_dim d_kv d_head dim_head kv_channels attention_head_size v_head_dim kv_lora_rank "
    "q_lora_rank o_lora_rank qk_head_dim linear_key_head_dim linear_value_head_dim index_head_dim "
    "linear_head_dim mamba_d_head mamba_head_dim global_head_dim swa_head_dim",
    32: "hidden_size d_model n_embd n_embed dim emb_dim embed_dim embedding_size embedding_dim "
    "word_embed_proj_dim pooler_hidden_size attention_hidden_size lru_width input_embedding_size "
    "output_embedding_size entity_emb_size projection_dim output_dim cross_attention_hidden_size "
    "true_hidden_size intra_bottleneck_size out_hidden_size audio_hidden_size",
    64: "intermediate_size ffn_dim d_ff n_inner d_inner dff dim_ff hidden_dim encoder_ffn_dim "
    "decoder_ffn_dim ffn_hidden_size feed_forward_size moe_intermediate_size mamba_d_ssm "
    "shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size "
    "moe_shared_expert_intermediate_size intermediate_size_mlp dense_intermediate_size",
    256: "vocab_size src_vocab_size tgt_vocab_size entity_vocab_size vocab_size_per_layer_input "
    "decoder_vocab_size",
    0: "num_kv_shared_layers num_nextn_predict_layers",
    0.2: "initializer_range init_std",
}
SIZES = {name: size for size, names in _SPELLINGS.items() for name in names.split()}


def _sections(*sizes):
    """How a model for images shares a head's rotations between time, height and width."""
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": sizes}}


_BERT = {"model_type": "bert", "vocab_size": 256, "hidden_size": 32, "intermediate_size": 64}
_BERT |= {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
_MUSIC = {
    "text_encoder": {"model_type": "t5", "vocab_size": 256, "d_model": 32, "num_layers": 2},
    "audio_encoder": {"model_type": "encodec", "hidden_size": 32, "num_filters": 4},
    "decoder": {"hidden_size": 32, "num_hidden_layers": 2, "ffn_dim": 64},
}
_BLT = {"hidden_size_global": 32, "intermediate_size": 64}
_ASSISTANT = _BERT | {"model_type": "gemma4_text", "num_key_value_heads": 2, "head_dim": 16}
_ASSISTANT |= {"hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": 0}
_INDEXER = {"indexer_n_heads": 2, "indexer_kv_heads": 1, "indexer_head_dim": 16}
_INDEXER |= {"indexer_budget": 8, "indexer_compress_ratio": 2}
_SPEECH = {"speech_encoder_layers": 1, "upsample_initial_channel": 32, "unit_embed_dim": 32}
_SPEECH |= {"t2u_encoder_layers": 1, "t2u_decoder_layers": 1}
_HYBRID = {"layers_block_type": ["linear_attention", "full_attention"]}
_DOTS = {"shared_experts_intermediate_size": 64, "layer_types": ["indexed_attention"] * 2}

# What the sizes above do not settle. A dictionary goes to the config's part of that name.
SPECIAL = {
    "bamba": {"attn_layer_indices": [1]},
    "blt": {
        "use_cache": False,
        "encoder_hash_byte_group_vocab": 64,
        "encoder_config": _BLT,
        "decoder_config": _BLT,
    },
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": _sections(2, 2, 2)["rope_parameters"]}
    },
    "cosmos3_edge_text": _sections(2, 3, 3),
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "dory": {"n_input_layers": 1, "n_recurrent_layers": 1, "n_output_layers": 0},
    "dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "dots3_note": {
        "text_config": _DOTS,
        "vision_config": {"adapter_in_dim": 32, "adapter_out_dim": 32},
        "audio_config": {"adapter_input_size": 32, "adapter_out_dim": 32},
    },
    "dots3_note_text": _DOTS,
    "emu3": {"vocabulary_map": {"<image>": 200}, "vq_config": {"base_channels": 32}},
    "encoder-decoder": {"encoder": _BERT, "decoder": _BERT},
    "esm": {"vocab_size": 256, "pad_token_id": 0},
    "funnel": {"block_sizes": [1, 1], "architectures": ["FunnelModel"]},
    "bailing_hybrid": {"head_dim": 16, "layer_group_size": 2},
    "gemma4_assistant": {"text_config": _ASSISTANT},
    "gemma4_unified_assistant": {"text_config": _ASSISTANT | {"model_type": "gemma4_unified_text"}},
    "glm4v_moe_text": _sections(2, 1, 1),
    "glm4v_text": _sections(2, 3, 3),
    "glm5_next_text": {"qk_rope_head_dim": 0, "head_dim": 0},
    "glm_image_text": _sections(2, 3, 3),
    "glm_ocr_text": _sections(2, 3, 3),
    "granitemoehybrid": {"layer_types": ["linear_attention", "full_attention"]},
    "hunyuan_v1_dense": {"head_dim": 16},
    "hunyuan_v1_moe": {"head_dim": 16},
    "hunyuan_vl_text": {"head_dim": 16, **_sections(2, 2, 2, 2)},
    "hy_v4_vl_text": _sections(2, 1, 1),
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kolibri1_1": {"index_num_heads": 1},
    "layoutlmv3": {"coordinate_size": 6, "shape_size": 4},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "lilt": {"hidden_size": 48},
    "mamba2": {"num_heads": 4},
    "mimo_v2_flash": {"num_attention_heads": 4, "head_dim": 24},
    "ministral": {"head_dim": 16},
    "musicgen": _MUSIC,
    "musicgen_melody": _MUSIC,
    "nemo_speechlm": {"text_config": _HYBRID},
    "nemotron_h": _HYBRID,
    "perceiver": {"d_latents": 32, "num_latents": 8, "num_self_attends_per_block": 2},
    "qwen2_5_vl_text": _sections(2, 3, 3),
    "qwen2_vl_text": _sections(2, 3, 3),
    "qwen4_exp": {"text_config": _INDEXER},
    "qwen4_exp_text": _INDEXER,
    "recurrent_gemma": {"block_types": ["recurrent", "attention"]},
    "reformer": {"axial_pos_embds_dim": [16, 16], "attn_layers": ["local", "lsh"]},
    "seamless_m4t": _SPEECH,
    "seamless_m4t_v2": _SPEECH,
    "vibevoice_asr": {
        f"{kind}_tokenizer_encoder_config": {"num_filters": 1} for kind in ("acoustic", "semantic")
    },
    "xlstm": {"use_cache": False},
    "zamba": {
        "layers_block_type": ["hybrid", "hybrid"],
        "attention_hidden_size": 64,
        "attention_head_dim": 32,
    },
    "zamba2": {"attention_hidden_size": 64, "attention_head_dim": 32},
    "zaya": {"num_experts_per_tok": 1},
}
WITHOUT_DEFAULTS = {
    "encoder-decoder",
    "musicgen",
    "musicgen_melody",
    "gemma4_assistant",
    "gemma4_unified_assistant",
}


def text_architectures():
    """Those with a head for a task on text, and the text parts of models of several media."""
    mappings = [getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in TASKS]
    parts = [n for n in modeling_auto.MODEL_MAPPING_NAMES if n.endswith(("_text", "_text_model"))]
    parts = [name for name in parts if not name.endswith("_to_text")]  # these read speech
    return sorted({*parts, *(name for mapping in mappings for name in mapping)})


def tiny_model(architecture, **changes):
    kind = transformers.CONFIG_MAPPING[architecture]
    special = SPECIAL.get(architecture, {}) | changes
    config = kind(
        **deepcopy(special if architecture in WITHOUT_DEFAULTS else _shrunk(kind(), special))
    )
    loader = loader_of(config)
    with torch.device("meta"):
        size = loader.from_config(config).num_parameters()
    if size > MOST_PARAMETERS:
        raise ValueError(f"it keeps {size:,} parameters")
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return loader.from_config(config, dtype=torch.float32).eval()


def loader_of(config):
    loaders = ("AutoModel", "AutoModelForSeq2SeqLM", "AutoModelForCausalLM")
    loaders = (getattr(transformers, name) for name in loaders)
    return next(loader for loader in loaders if type(config) in loader._model_mapping)


def _shrunk(default, special):
    settings = {}
    depth = getattr(default, "num_hidden_layers", None)
    for name, value in vars(default).items():
        if isinstance(value, transformers.PreTrainedConfig):
            part = _shrunk(value, special.get(name, {}))
            settings[name] = {"model_type": value.model_type, **part}
        elif name in SIZES and isinstance(value, int | float):
            settings[name] = SIZES[name]
        elif name == "num_key_value_heads":
            settings[name] = 2
        elif name == "pad_token_id" and value is not None:
            settings[name] = 0
        elif name.endswith(("_token_id", "_token_index")) and isinstance(value, int):
            settings[name] = value if value < 4 else 100 + value % 150
        elif isinstance(value, list) and len(value) == depth and depth > 2:
            # One layer of each kind, in a model that mixes two.
            settings[name] = [value[0], next((v for v in value if v != value[0]), value[0])]
    if "head_dim" in settings and vars(default)["head_dim"] == vars(default).get(
        "qk_rope_head_dim"
    ):
        settings["head_dim"] = SIZES["qk_rope_head_dim"]
    parts = {n for n, v in vars(default).items() if isinstance(v, transformers.PreTrainedConfig)}
    return settings | {name: value for name, value in special.items() if name not in parts}
