# A policy for `litecanary gate`. Keys that are left out keep their defaults.
margin: 0.03
slice_margin: 0.08
floor: 0.75
cost: {max_increase: 0.10}
