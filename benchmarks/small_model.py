"""A small open model behind llama.cpp's OpenAI-compatible server, on one thread."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import httpx
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

from litecanary_cli.local.processes import free_port, running

CACHE = Path(__file__).parents[1] / ".venv" / "real-model"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
SLOTS = 4  # each keeps a prompt's prefix, so the judge and the versions do not evict each other's


@contextmanager
def serving(repository: str, log: Path) -> Iterator[str]:
    """Yields the API's base URL."""
    port = free_port()
    command = ["nice", str(_llama_server()), "--model", str(_converted(repository)), "--port", str(port)]
    command += ["--host", "127.0.0.1", "--threads", "1", "--parallel", str(SLOTS), "--ctx-size", "4096"]
    env = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with running("llama-server", command, ready=lambda: _is_loaded(port), env=env, log=log):
        yield f"http://127.0.0.1:{port}/v1"


def _is_loaded(port: int) -> bool:
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _llama_server() -> Path:
    server = Path(shutil.which("llama-server") or CACHE / "llama" / "bin" / "llama-server")
    if not server.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("put llama.cpp's llama-server on PATH, or micromamba to install it")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(CACHE / "llama")]
        subprocess.run([*create, "--channel", "conda-forge", "llama.cpp=*=cpu*"], check=True)
    return server


def _converted(repository: str) -> Path:
    """A SmolLM2 checkpoint as 8-bit GGUF. llama.cpp's own converter needs PyTorch."""
    target = CACHE / f"{repository.rpartition('/')[2]}.gguf"
    if not target.exists():
        source = Path(snapshot_download(repository, allow_patterns=FILES, cache_dir=CACHE / "hub"))
        config = json.loads((source / "config.json").read_bytes())
        writer = gguf.GGUFWriter(target.with_suffix(".part"), "llama")
        _add_shape(writer, config)
        _add_tokenizer(writer, source, config)
        _add_weights(writer, source, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        target.with_suffix(".part").rename(target)
    return target


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((source / "tokenizer_config.json").read_bytes())["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    kinds = gguf.GGMLQuantizationType
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        raw = np.frombuffer(tensor["data"], np.uint8)
        weights = gguf.dequantize(raw, kinds[tensor["dtype"]]).reshape(tensor["shape"])
        if heads := rotated.get(name.split(".")[-2]):
            # The checkpoint keeps the two halves of each rotated pair apart; llama.cpp wants them adjacent.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = kinds.Q8_0 if weights.ndim == 2 else kinds.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
