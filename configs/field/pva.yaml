# @package _global_
field: pva # coarse-grained poly(vinyl alcohol); or `kremer_grest`
angle_table: null # a LAMMPS table, in place of the fitted angle potential
angle_keyword: null # which table of that file, if it has several
