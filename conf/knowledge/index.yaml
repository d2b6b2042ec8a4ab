kind: index
