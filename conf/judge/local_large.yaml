# NLI and a stronger local LLM, which splits too, for a GPU.
nli: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
model: HuggingFaceTB/SmolLM3-3B
embedder: sentence-transformers/all-MiniLM-L6-v2
