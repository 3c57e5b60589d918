metric: soft_dtw
radius: null # in steps
cost: squared # or absolute
gamma: 1.0
