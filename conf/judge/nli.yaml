# NLI alone.
nli: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
splitter: HuggingFaceTB/SmolLM2-360M-Instruct
embedder: sentence-transformers/all-MiniLM-L6-v2
