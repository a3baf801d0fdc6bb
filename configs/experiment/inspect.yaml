# @package _global_
# Say what a file holds, and what an analysis of it will cost.
defaults:
  - /data: files
  - _self_

task: inspect
