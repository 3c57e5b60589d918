metric: cosine
