# 70 chains of coarse-grained PVA that cool and crystallise.
defaults:
  - files
  - _self_

path: ${sample:pva}
