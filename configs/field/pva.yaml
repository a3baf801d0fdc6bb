# @package _global_
field: pva # coarse-grained poly(vinyl alcohol); or `kremer_grest`
angle_table: auto # a LAMMPS table; null is the fitted angle potential, and auto a start's or that
angle_keyword: null # which table of that file, if it has several
bending: null # of kremer_grest
density: null # of kremer_grest
