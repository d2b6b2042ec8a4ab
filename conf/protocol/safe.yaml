# SAFE: set aside irrelevant facts, then search up to five times, until the evidence settles the fact.
name: safe
needs: [llm, knowledge]
n: 3
recall_at: 64
lanes:
  cot:
    judge: llm
    steps:
      - {stage: relevance, evidence: none}
      - {stage: knowledge, evidence: search, repeat: 5}
