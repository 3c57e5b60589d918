metric: euclidean
