# judge.model=ID on a server, and no local model.
provider: openai
