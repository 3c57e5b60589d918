metric: tam
radius: null # in steps
cost: squared # or absolute
