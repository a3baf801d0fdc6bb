# @package _global_
# List or sample A/B sequences for copolymer_md.
task: sequences
chain_length: 20
n_sticky: auto # the A beads of a chain: three in five
sampling: auto # `all`, or `random` if a count is given; or `kmeans`
count: 16 # for random and kmeans
candidates: auto # random sequences that k-means chooses from: 16 times the count
steps: 5000 # of each candidate's burst
