# Each judge reads the source, then knowledge for what it left unverified.
name: default
lanes:
  nli:
    judge: nli
    steps: &steps
      - {stage: source, evidence: source}
      - {stage: knowledge, evidence: search}
  cot:
    judge: llm
    steps: *steps
