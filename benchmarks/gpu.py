"""The GPU paths, on models of the default shapes: gpu.py NLI_FOLDER JUDGE_FOLDER SPLITTER_FOLDER

A folder that has a config and a tokenizer but no weights gets random ones, which is enough for time and memory.
"""

import asyncio
import sys
import time
from pathlib import Path

import torch
import transformers
from common import publish

from factbench.cache import Cache
from factbench.judges.nli import Classifier
from factbench.llm.chat import Request
from factbench.llm.local import LocalModel
from factbench.llm.weights import Weights
from factbench.settings import Runtime

CLASSES = ("AutoModelForSequenceClassification", "AutoModelForSeq2SeqLM", "AutoModelForCausalLM")
SENTENCE = "The drug lowered blood pressure in most adults who took it. "
TEXTS = [f"Case {number}. {SENTENCE * (14 + number % 4)}" for number in range(1024)]
for folder, name in zip(sys.argv[1:], CLASSES, strict=True):
    if not list(Path(folder).glob("*.safetensors")):
        getattr(transformers, name).from_config(transformers.AutoConfig.from_pretrained(folder)).save_pretrained(folder)


async def rate(call, items) -> float:
    start = time.perf_counter()
    await asyncio.gather(*map(call, items))
    return len(items) / (time.perf_counter() - start)


@torch.inference_mode()
def plain_rate(call, items) -> float:
    call(items[0])
    start = time.perf_counter()
    return len(list(map(call, items))) / (time.perf_counter() - start)


async def main() -> None:
    classifier = Classifier(Weights(sys.argv[1], Runtime()), Cache())
    await rate(lambda text: classifier(text, "Warm."), TEXTS[:64])
    weights = Weights(sys.argv[1], Runtime(precision="float32"))
    model, cut = weights.load(CLASSES[0]), {"truncation": True, "max_length": 512, "return_tensors": "pt"}
    plain = plain_rate(
        lambda text: model(**weights.tokenizer(text * 4, SENTENCE, **cut).to(model.device)).logits.tolist(), TEXTS[:50]
    )
    rows = [("NLI", await rate(lambda text: classifier(text, SENTENCE), TEXTS), plain)]
    for name, folder, requests in (
        ("CoT judge", sys.argv[2], [Request(text=text, max_tokens=40, choices=("yes", "no")) for text in TEXTS[:512]]),
        (
            "splitter",
            sys.argv[3],
            [Request(instructions=SENTENCE * 25, text=text[:130], max_tokens=50) for text in TEXTS[:512]],
        ),
    ):
        local = LocalModel(Weights(folder, Runtime()))
        await rate(local, requests[:4])

        def generate(request, local=local):
            prompt = torch.tensor([local.encode(request)], device=local.model.device)
            return local.model.generate(prompt, max_new_tokens=request.max_tokens, do_sample=False).tolist()

        rows.append((name, await rate(local, requests), plain_rate(generate, requests[:8])))
    results = [
        {"path": name, "a_second": ours, "plain_a_second": plain, "ratio": round(ours / plain, 1)}
        for name, ours, plain in rows
    ]

    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 5e8) / torch.cuda.mem_get_info()[1])
    before = classifier._batcher.tokens
    squeezed = await rate(lambda text: classifier(text, "Another fact."), TEXTS)
    results.append(
        {
            "path": f"NLI with 0.5 GB to spare: batches fell from {before} to {classifier._batcher.tokens} tokens",
            "a_second": squeezed,
        }
    )
    publish(
        "gpu", [{"device": f"{torch.cuda.get_device_name()}, {classifier.weights.dtype}", **row} for row in results]
    )


asyncio.run(main())
