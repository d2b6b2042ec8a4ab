# NLI and judge.model=ID on a server, which splits too.
nli: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
provider: openai
embedder: sentence-transformers/all-MiniLM-L6-v2
