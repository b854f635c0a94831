"""What the engine computes for each family of models, whatever its config.json says.

A family is named by its `model_type` or, where transformers lacks it, by its class. One that is not
listed gets the plainest entry, so a model that asks for more is refused until it is listed.
"""

from typing import NamedTuple

_SILU = ("silu", "swish", "swiglu")
_GELU = ("gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh")
# Dynamic scaling changes nothing within the trained length, and nor does M-RoPE for text.
_ROPE_TYPES = ("default", "dynamic", "linear", "mrope", "yarn")

BERTS = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")

_ACTIVATIONS = {
    _GELU: f"""{" ".join(BERTS)} bloom embedding_gemma2_text falcon gemma gemma2 gemma3_text
        gemma3n_text gemma4_text gemma4_unified_text gpt2 gpt_bigcode gpt_neox mpt phi pocket_tts
        starcoder2 CodeShellForCausalLM Grok1ForCausalLM GrokForCausalLM RuGPT3XLForCausalLM
        RWForCausalLM Spark2_5ForCausalLM""",
    ("relu2",): "arcee jais2 nemotron nemotron_h NemotronHPuzzleForCausalLM PLMForCausalLM",
    ("relu",): "SmallThinkerForCausalLM",
    ("sqrelu",): "Rwkv6ForCausalLM Rwkv7ForCausalLM RWKV7ForCausalLM",
    ("xielu",): "apertus",
    ("situ",): "KimiK3ForConditionalGeneration KimiK31ForConditionalGeneration",
    (*_SILU, "swigluoai"): "minimax_m3_vl_text MiniMaxM3SparseForCausalLM",
    ("relu", "gated-gelu"): "mt5 t5 umt5",
    # For these, the converter or the engine reads the setting.
    (*_SILU, *_GELU): "nomic_bert",
    (*_SILU, *_GELU, "relu"): "modernbert",
}
# The converter turns each of these into tensors, for some families only.
_MORE_ROPE_TYPES = {
    ("llama3",): """afmoe apertus arcee exaone exaone4 exaone_moe granite granitemoe
        granitemoeshared llama llama4_text mistral mixtral smollm3 step3p5 CogVLMForCausalLM
        DeciLMForCausalLM LlamaBidirectionalModel LlamaForCausalLM LlamaModel""",
    ("longrope", "su"): "minicpm3 phi3 phimoe MiniCPMForCausalLM Phi4ForCausalLMV VoxCPM2Model",
    ("proportional",): "embedding_gemma2_text gemma4_text gemma4_unified_text lfm3",
    ("xdrope",): "hunyuan_vl hunyuan_vl_text",
}
_LACK_WINDOW = "mistral mixtral phi3 qwen2 qwen2_moe qwen3 qwen3_moe starcoder2"
# gpt-oss is let through: the engine rounds the ends of its ramp, as it does in every GGUF of it.
_OWN_RAMP = "gpt_oss laguna K2HorizonForCausalLM"
# To Phi-3, "yarn" is an old name for longrope.
_OWN_YARN = """deepseek_v4 ministral3 mistral_large4_text phi3 DeepseekV41ForCausalLM
    Grok1ForCausalLM GrokForCausalLM"""


class Family(NamedTuple):
    activations: tuple[str, ...]
    rope_types: tuple[str, ...]
    lacks_window: bool
    """Whether transformers applies `sliding_window` and the engine does not."""
    has_own_ramp: bool
    """Whether YaRN's ramp may differ from the usual one."""
    has_own_yarn: bool
    """Whether the engine has code for this family's kind of YaRN."""


def family_of(names: set[str]) -> Family:
    def among(listed: str) -> bool:
        return not names.isdisjoint(listed.split())

    return Family(
        next((kinds for kinds, listed in _ACTIVATIONS.items() if among(listed)), _SILU),
        sum((kinds for kinds, listed in _MORE_ROPE_TYPES.items() if among(listed)), _ROPE_TYPES),
        among(_LACK_WINDOW),
        among(_OWN_RAMP),
        among(_OWN_YARN),
    )
