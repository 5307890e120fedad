# What each part of `best` buys, by cross-validation. No test image is used.
title: The parts of best
datasets:
  horses: $SHAPEYARD_DATA/horses/train.json
  airplanes: $SHAPEYARD_DATA/caltech4/airplanes-train.json
  graz-bikes: $SHAPEYARD_DATA/graz-bikes/train.json
  bccd:
    data: $SHAPEYARD_DATA/formats/bccd-voc
    train_split: val
    pipelines: [best, no-colour]
pipelines:
  best: best
  no-xcc:
    extends: best
    features: [descriptor: {name: hog, cells: 30, cell_size: 8, context: 1, means: colour}]
  no-hog:
    extends: best
    features: [{descriptor: {name: shape-tokens, ellipses: false}, codebook: radial}]
  no-refining: {extends: best, detector.refine: []}
  linear-refining: {extends: best, detector.refine.0.learner: linear}
  linear-rescoring: {extends: best, learner: linear}
  no-copies: {extends: best, detector.copies: 0}
  no-context: {extends: best, features.0.descriptor.context: 0}
  no-voting: {extends: best, detector.voting: 0}
  no-mirroring:
    extends: best
    detector.mirror: false
    detector.propose.detector.mirror: false
  no-colour:
    extends: best
    features.0.descriptor.means: none
    detector.propose.descriptor.means: none
  with-ellipses: {extends: best, features.1.descriptor.ellipses: true}
protocol: {name: kfold, folds: 2}
