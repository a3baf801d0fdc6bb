# @package _global_
# Learn which beads are crystalline, and follow the crystal through time.
defaults:
  - /data: files
  - /method: robust
  - _self_

task: crystal_ae
data:
  thermo: null # a record of the temperature: CSV, LAMMPS log, fix ave/time or .xvg; or one a run
T_start: null # in its place, a linear ramp over the frames
T_end: null
pressure: null # in reduced units, for the heat capacity, if that record has none
model: null # a stored model, to apply in place of training; its own settings then hold

# The paper's lengths, for bonds of 0.5. A length left at `auto` is this times your bond over 0.5.
scaled:
  R_max: 3.5
  dr: 0.4
  compactness_radius: 3.0
R_max: auto # the radius of a bead's environment, in the file's units
dr: auto # the width of its shells
compactness_radius: auto # the neighbours that a bead's compactness counts
n_max: 2 # directions on each side of a bead; 1 if the chains are too short
chord: auto # bonds per direction, from the backbone
trans_angle: 150.0 # the least angle in a trans run, in degrees
sl_threshold: 15 # the fewest beads in a trans run; five chords if that is more
ao_threshold: 0.6 # the mean cos^2 above which `ao` is crystalline
link_distance: auto # joins crystalline beads to domains; the first minimum of g(r)
smallest_domain: 20 # beads
axis: auto # of Hermans' factor: x, y, z or a direction; the one that the crystal prefers
local_order: false # adds P2, q4 and q6 to the labels
labels_format: lammpstrj # or gsd
figures: null # pdf or svg: saves each figure for a journal, with its numbers
figure_column: double # their width; or single

parts: 1 # jobs that the frames are split over
part: null # which of them this is, from 0
merge: null # the output of such jobs, to be joined
