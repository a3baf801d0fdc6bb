# @package _global_
field: kremer_grest # bead-spring chains
bending: 0.0 # K in the angle energy K (1 + cos theta)
density: 0.85 # of the random start
angle_table: auto # of pva
angle_keyword: null # of pva
