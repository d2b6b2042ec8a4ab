kind: web
