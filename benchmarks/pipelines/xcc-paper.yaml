# xCC with the constants of Chia et al. 2010. docs/xcc.md says what the paper leaves open.
extends: xcc
descriptor: {hops: 1, colour: false, lines_on_ellipses: false, adaptation: 0}
codebook:
  size: 350
  sectors: 30
  per_sector: 20
  choice: score
  min_cluster: 1
  widen_window: 1
  frame: diagonal
learner:
  votes: discrete
  shrinkage: 1
  column_share: 1
  sample: null
  bins: 64
  early_rejection: false
detector:
  pixel_step: 15
  smallest: 1
  largest: 1
  shapes: 1
  voting: 0
  copies: 0
  mirror: false
  surround_crops: false
