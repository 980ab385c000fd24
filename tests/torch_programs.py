"""Real PyTorch programs, from small random models."""

from support import need

torch = need("torch")


def module(forward):
    return type("Net", (torch.nn.Module,), {"forward": staticmethod(forward)})()


def exported(forward, *inputs, **options):
    return torch.export.export(module(forward), inputs, **options)


def transformer(kind, layers=3, **settings):
    """A Hugging Face model and its named inputs. `settings` override the tiny configuration."""
    hf = need("transformers")
    sizes = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 4}
    decoder = {**sizes, "vocab_size": 99, "intermediate_size": 48, "num_key_value_heads": 2}
    cls, config = {
        "gpt2": ("GPT2LMHeadModel", {**sizes, "vocab_size": 99, "bos_token_id": 0, "eos_token_id": 0}),
        "llama": ("LlamaForCausalLM", decoder),
        "mixtral": ("MixtralForCausalLM", {**decoder, "num_local_experts": 4}),
        "t5": ("T5Model", {"d_model": 32, "num_layers": layers, "d_ff": 48, "d_kv": 8, "vocab_size": 99}),
        "vit": ("ViTModel", {**sizes, "intermediate_size": 48, "image_size": 32, "patch_size": 8}),
    }[kind]
    cls = getattr(hf, cls)
    torch.manual_seed(0)
    model = cls(cls.config_class(**{**config, "use_cache": False, **settings})).eval()
    ids = torch.arange(32).reshape(2, 16)
    if kind == "vit":
        return model, {"pixel_values": torch.ones(2, 3, 32, 32)}
    return model, {"input_ids": ids, **({"decoder_input_ids": ids.clone()} if kind == "t5" else {})}


def exported_transformer(kind, layers=3, **settings):
    model, inputs = transformer(kind, layers, **settings)
    return torch.export.export(model, (), inputs)
