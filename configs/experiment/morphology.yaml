# @package _global_
# Name the aggregates in every frame, and map the frames by their similarity.
defaults:
  - /data: files
  - _self_

task: morphology
model: null # a stored model, to place the frames on; its own settings then hold
fit_map: auto # without a model: whether to fit one; yes for two frames or more

# The paper's length, for bonds of 0.97. A length left at `auto` is this times your bond over 0.97.
scaled:
  r_cut: 6.0
r_cut: auto # the radius of a site's neighbourhood, in the file's units
beads_per_site: 10 # 1 takes each particle as a site
site: centre # of those beads; or the `last` of them
bins: 12 # per axis of a three-body histogram
training_sites: 20000

landmarks: null # a CSV file that names some of the frames
align_to: null # a CSV file with another map's Z0 and Z1 for some of the frames
published: null # the same for the paper's map, whose archetypes then give names
alpha: auto # of the periphery: 1, or as much less as makes one piece
trajectories: auto # whether frames are joined by lines; from their steps
measures: true # the classical measures
sticky_type: auto # the type, or a list of them, that forms the cores, or all; from the structure
sites_format: lammpstrj # or gsd
figures: null # pdf or svg: saves each figure for a journal, with its numbers
figure_column: double # their width; or single
