metric: dtw
radius: null # in steps
cost: squared # or absolute
normalize: false
