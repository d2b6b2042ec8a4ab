kind: wikipedia
