"""A model of 32 layers and width 4,096 in bfloat16, on a GPU that has only 24 GB free."""

from collections.abc import Iterator

import torch
import transformers

import wordgeom as wg
from benchmarks.random_text import like_sts
from benchmarks.timing import Row, Setting, timed

ROOM, CUDA_ITSELF = 24e9, 0.6e9  # bytes


def time_large_model(setting: Setting) -> Iterator[Row]:
    """Fill the rest of the card, so that the run has to make do with what is left."""
    device, sentences = setting.device, list(dict.fromkeys(like_sts()))
    if device.type != "cuda":
        raise wg.WordgeomError("the benchmark large needs a CUDA device")
    torch.cuda.empty_cache()
    spare = torch.cuda.mem_get_info(device)[0] - (ROOM - CUDA_ITSELF)
    ballast = torch.empty(max(0, int(spare)), dtype=torch.uint8, device=device)
    torch.cuda.reset_peak_memory_stats(device)
    tokenizer = transformers.GPT2Tokenizer().train_new_from_iterator(
        sentences, 32_000, show_progress=False
    )
    with device:  # Mistral's default shape has 7 billion weights
        config = transformers.MistralConfig()
        network = transformers.AutoModel.from_config(config, dtype=torch.bfloat16)
    model = wg.load_model(network, tokenizer=tokenizer)
    seconds, _ = timed(lambda: wg.measure(model, sentences))
    peak = torch.cuda.max_memory_allocated(device) - ballast.nbytes + CUDA_ITSELF
    yield Row("measure, 32 layers of width 4,096 in bfloat16", seconds)
    yield Row("… its GPU memory", peak / 1e9, ROOM / 1e9, unit="GB")
